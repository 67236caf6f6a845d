"""The ways in which a run fails to start, or stops before its episode ends."""


class SetupError(ValueError):
    """The agent cannot play as it is set up: a key, a program or a setting is missing or wrong."""


class Stop(Exception):
    """Ends a run early. `reason` becomes the result's `end_reason`; a stop that is not `final` can be resumed."""

    final = False

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail

    def __str__(self) -> str:
        return self.detail or self.reason


class BudgetSpent(Stop):
    """A budget of actions, time, tokens or money is used up."""


class InfrastructureFailure(Stop):
    """The model could not be reached, or its provider or CLI refused to serve it."""


class ModelFailure(Stop):
    """The model itself would not play on. This is a result, so the run is final."""

    final = True
