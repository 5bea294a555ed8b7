"""AgentScope's own service, in one process, with its sessions in Redis and its background workers off."""
import json
import os
from urllib.parse import urlparse

import uvicorn
from agentscope.agent import Agent, InjectionConfig
from agentscope.app import create_app
from agentscope.app.message_bus import InMemoryMessageBus
from agentscope.app.storage import RedisStorage
from agentscope.app.workspace_manager import LocalWorkspaceManager
from agentscope.permission import PermissionBehavior, PermissionDecision
from agentscope.tool import FunctionTool


async def query_order_by_id(order_id: str) -> str:
    """Look up an order by its id."""
    return json.dumps({"order_id": order_id, "status": "shipped", "eta": "2027-01-05"})


class PlainAgent(Agent):
    """Adds no messages of its own to the conversation, as the other peers do not."""

    def __init__(self, **options):
        super().__init__(**options, injection_config=InjectionConfig(inject_runtime_state=False))


allowed = PermissionDecision(behavior=PermissionBehavior.ALLOW, message="A read.")
tools = [FunctionTool(query_order_by_id, is_read_only=True, permission=allowed)]


async def tools_of(*_ids):
    return tools


redis = urlparse(os.environ["REDIS_URL"])
app = create_app(
    storage=RedisStorage(host=redis.hostname, port=redis.port),
    message_bus=InMemoryMessageBus(),
    workspace_manager=LocalWorkspaceManager(os.environ["DATA_DIR"]),
    custom_agent_cls=PlainAgent,
    extra_agent_tools=tools_of,
    enable_index_worker=False,
    enable_channel_worker=False,
    enable_scheduler=False,
)
# A turn can take longer than the five seconds after which uvicorn closes a caller's idle connection.
timeouts = {"timeout_keep_alive": 120, "timeout_graceful_shutdown": 1}
uvicorn.run(app, host="127.0.0.1", port=int(os.environ["PORT"]), log_level="error", **timeouts)
