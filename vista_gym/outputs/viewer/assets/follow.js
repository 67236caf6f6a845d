// While the run is being played, each newer page's data and figures take the place of these.
// The page's own script has `player`, `wasLinked`, `showNewest` and `openNewer`.
const newest = $("newest");
// The address always names a place, so a page that was following leaves word of that for its reload.
newest.checked = !wasLinked || ifAllowed(() => sessionStorage.getItem("following")) === location.href;
addEventListener("pagehide", () => ifAllowed(() => sessionStorage.setItem("following", newest.checked ? location.href : "")));
// Whoever moves, or begins to read, stays where they are.
player.onMove = () => (newest.checked = false);
for (const pane of all("main .pane")) for (const kind of ["pointerdown", "wheel"]) pane.addEventListener(kind, player.onMove, { passive: true });
const showPlace = () => (newest.checked ? showNewest() : player.redraw());
newest.addEventListener("change", showPlace);

async function takeOver(page) {
  for (const id of ["heading", "notices", "usage"]) $(id).replaceChildren(...page.getElementById(id).childNodes);
  await openNewer(page);
  await showPlace();
  return page.getElementById("live").dataset.version;
}

async function follow(version) {
  await showPlace();
  while (version) {
    const reply = await fetch(location.pathname, { cache: "no-store", headers: { "If-None-Match": `"${version}"` } });
    if (reply.status !== 304) version = await takeOver(new DOMParser().parseFromString(await reply.text(), "text/html"));
  }
}

follow($("live").dataset.version)
  .then(() => "The run has stopped.", () => "No longer up to date: the command has ended.")
  .then((ending) => $("live").replaceChildren(ending));
