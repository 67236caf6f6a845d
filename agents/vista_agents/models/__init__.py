"""Models behind an API: any that pydantic-ai can name or build, and OpenAI-compatible servers, on one code path.

Importing this package is quick; a provider's SDK is loaded when a model is first checked or used.
"""

from vista_agents.models.conversation import Conversation
from vista_agents.models.faults import ContextOverflow, ContextRejected
from vista_agents.models.model import EFFORTS, Model
from vista_agents.models.prices import price
from vista_agents.models.providers import Limits
from vista_agents.models.sizes import Size

__all__ = ["EFFORTS", "ContextOverflow", "ContextRejected", "Conversation", "Limits", "Model", "Size", "price"]
