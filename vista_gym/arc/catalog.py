"""The 25 public games as the `-v0` ids mean them.

The baselines are the ARC Prize Foundation's, from first-time human players. They are pinned here because the server's
have changed with no change of a game's version.
"""

import hashlib
from typing import NamedTuple

from vista_gym import games


class PublicGame(NamedTuple):
    name: str
    version: str
    fps: int
    actions: tuple[int, ...]
    baseline_actions: tuple[int, ...]
    sha256: str
    """The `source_hash` of the published source."""

    @property
    def path(self) -> str:
        """Where a download puts the source, within the games folder."""
        return f"{self.name}/{self.version}/{self.name}.py"


def source_hash(text: str) -> str:
    """The SHA-256 of a game's source, as UTF-8 with `\\n` line ends."""
    return hashlib.sha256(text.encode()).hexdigest()


_GAMES = (
    PublicGame("ar25", "0c556536", 6, (1, 2, 3, 4, 5, 6, 7), (32, 50, 75, 37, 89, 159, 233, 73),
               "b965d2faaa4a4d9119c20eb51af0fb2b657fb52fb9884919863a48f2230c4272"),
    PublicGame("bp35", "0a0ad940", 20, (3, 4, 6, 7), (21, 48, 44, 38, 33, 87, 86, 131, 163),
               "e9aecb52c629c3e742276c2db04b81f91555051d8617b6cbc58bac410824867f"),
    PublicGame("cd82", "fb555c5d", 30, (1, 2, 3, 4, 5, 6), (55, 8, 41, 21, 23, 23),
               "dafeabff60a3a99b5c93629f8da0d8f555b873ef16a522247d6197b1b3addbcb"),
    PublicGame("cn04", "2fe56bfb", 5, (1, 2, 3, 4, 5, 6), (29, 54, 85, 300, 208, 113),
               "29977e145a0374b5842d360507f045029c3f4b22373612152e713c14691e01dc"),
    PublicGame("dc22", "fdcac232", 15, (1, 2, 3, 4, 6), (59, 102, 67, 98, 324, 578),
               "74abe3523bd6bc8a0948991caa0ca71855e38542ba2123653a03485e064f252e"),
    PublicGame("ft09", "0d8bbf25", 8, (6,), (43, 12, 23, 28, 65, 37),
               "aa5b54f48a29da9f276c3df0dc04de728002f523384ab868c85d56d819cd0783"),
    PublicGame("g50t", "5849a774", 30, (1, 2, 3, 4, 5), (78, 175, 179, 230, 96, 54, 67),
               "6f21f2065744e484ac38534f940158034e69f39add3b10a3d9fd258de7293aa9"),
    PublicGame("ka59", "38d34dbb", 10, (1, 2, 3, 4, 6), (28, 109, 51, 51, 33, 132, 326),
               "3e8341f4c317ceb9992ca54e8ad453ee4e8a04547b27a907f4a560a9a30d857e"),
    PublicGame("lf52", "271a04aa", 30, (1, 2, 3, 4, 6, 7), (32, 81, 60, 71, 205, 148, 244, 109, 164, 225),
               "a6b01973a0905a447f6b92d77745719ebb001f9f94ff5bb0076200ef16839030"),
    PublicGame("lp85", "305b61c3", 20, (6,), (17, 38, 31, 16, 41, 60, 26, 159),
               "7d10baec7dd29d07e574bd47ee1ec7912542a72632077a5446798221f41c4ae9"),
    PublicGame("ls20", "9607627b", 30, (1, 2, 3, 4), (22, 123, 73, 84, 96, 192, 186),
               "298c810da2850d557c95d92a2cbd846df29a45d7134e20888617bedf5dafcd92"),
    PublicGame("m0r0", "492f87ba", 7, (1, 2, 3, 4, 5, 6), (30, 111, 203, 26, 500, 237),
               "fc3954236f712759c2a5baaada09bb3244e217e022086dc9ec8f6e6fe101d797"),
    PublicGame("r11l", "495a7899", 30, (6,), (22, 33, 51, 26, 52, 49),
               "95d58ebaa8c758e905821bb4f5881d47166c8f5aec158bfea7585902c01040d0"),
    PublicGame("re86", "8af5384d", 25, (1, 2, 3, 4, 5), (26, 42, 86, 108, 189, 139, 424, 241),
               "cf3c1520e17f0b70e7a3cea0e680601a591befce306b4dd1926c735a7d3b65e8"),
    PublicGame("s5i5", "18d95033", 15, (6,), (20, 89, 106, 54, 162, 38, 86, 83),
               "341f85bac1fb5ca7a3315a367405c3c993a57ce4dd0ff01cc8aaa72bf6c6ed34"),
    PublicGame("sb26", "7fbdac44", 30, (5, 6, 7), (18, 28, 18, 19, 31, 23, 58, 18),
               "dbb4877853a8d30f84e28d26f4a3d6ad7d2d1018602e82ccb5a62284043984f3"),
    PublicGame("sc25", "635fd71a", 20, (1, 2, 3, 4, 6), (36, 6, 32, 83, 143, 50),
               "871a507cf340d1e4a3271205a71bb5433f20c2b0e427f7ce40da47060cdd4392"),
    PublicGame("sk48", "d8078629", 30, (1, 2, 3, 4, 6, 7), (61, 177, 101, 103, 230, 181, 125, 92),
               "b6ca05eed7ba81fe5a6a26c58410fa7daddf2039d3d1c42f600aaf9f6f0111e3"),
    PublicGame("sp80", "589a99af", 10, (1, 2, 3, 4, 5, 6), (39, 58, 25, 148, 96, 152),
               "2306d62311a3cc027250217d86cb4e012898edc7647a7c291ade23f36c9b9715"),
    PublicGame("su15", "1944f8ab", 20, (6, 7), (22, 42, 26, 115, 36, 31, 8, 40, 41),
               "a5f91f7c963d6ca6447dae0ab21342b48a3f511601c40dfa8e972bdc59b4651e"),
    PublicGame("tn36", "ef4dde99", 3, (6,), (32, 72, 26, 40, 30, 55, 62),
               "43c30052cdeb230017eb1ec23877050d96297756b86071417868ec61138c9fb7"),
    PublicGame("tr87", "cd924810", 10, (1, 2, 3, 4), (54, 58, 40, 45, 71, 146),
               "3274657a6499af5c7a52390d58a5c5441497ed70b84388e418fdfa6c9601e305"),
    PublicGame("tu93", "0768757b", 30, (1, 2, 3, 4), (19, 16, 34, 42, 123, 80, 14, 23, 111),
               "80e41888f9f7b1a0c03e02c0aff3814e0fd68eb5b35ef22bb3649c87fc60a23f"),
    PublicGame("vc33", "5430563c", 20, (6,), (7, 18, 44, 61, 131, 34, 152),
               "8afa9f55054b2a2460b6c44ec5c66e120f6d6f4c2289e24d50832a68d1e3fcfd"),
    PublicGame("wa30", "ee6fef47", 5, (1, 2, 3, 4, 5), (71, 119, 183, 98, 368, 68, 79, 442, 415),
               "0c8b63caee2d092d6c0750fd74e417de682d09973b549046394dadf0437b1477"),
)  # fmt: skip

PUBLIC_GAMES = {game.name: game for game in _GAMES}
FIXED_RULE_GAMES = ("gen-slide", "gen-flip", "gen-echo", "gen-recall")
"""The built-in games whose rules are the same for every seed. They are the set `built-in`."""
BUILT_IN_GAMES = (*FIXED_RULE_GAMES, "gen-rules")


def built_in_versions(game: str) -> tuple[str, ...]:
    """A built-in game's versions, oldest first."""
    return games.versions(game.removeprefix("gen-"))


def built_in_id(game: str, version: str | None = None) -> str:
    """The Gymnasium id of a version of a built-in game, by default the newest.

    >>> built_in_id("gen-rules"), built_in_id("gen-rules", "1")
    ('vista/gen-rules-v1', 'vista/gen-rules-v0')
    """
    versions = built_in_versions(game)
    return f"vista/{game}-v{versions.index(version or versions[-1])}"
