"""What the client says its context holds, in the client's own field names."""

import re

from msgspec import Struct, field


class _Client(Struct, rename="camel"):
    pass


class Category(_Client):
    name: str = ""
    id: str = ""
    tokens: int = 0

    def __post_init__(self) -> None:
        self.id = self.id or "_".join(re.findall(r"\w+", self.name.lower()))  # Older clients give only the name.


class MemoryFile(_Client):
    path: str
    tokens: int = 0


class McpTool(_Client):
    name: str
    server_name: str
    tokens: int = 0
    is_loaded: bool = False


class McpInstructions(_Client):
    server_name: str
    tokens: int = 0


class Agent(_Client):
    agent_type: str
    source: str = ""
    path: str = ""
    tokens: int = 0


class Skill(_Client):
    name: str
    source: str = ""
    path: str = ""
    tokens: int = 0


class Skills(_Client):
    skill_frontmatter: list[Skill] = []


class ToolSearch(_Client):
    enabled: bool = False
    mode: str = ""
    reason: str = ""


class ServerConfig(_Client):
    always_load: bool = False


class Server(_Client):
    name: str
    status: str = ""
    scope: str = ""
    config: ServerConfig = field(default_factory=ServerConfig)

    @property
    def key(self) -> str:
        """Its name as it stands in the names of its tools."""
        return re.sub(r"[^\w-]", "_", self.name, flags=re.ASCII)


class Answer(_Client):
    total_tokens: int
    categories: list[Category]
    model: str = ""
    memory_files: list[MemoryFile] = []
    mcp_tools: list[McpTool] = []
    mcp_instructions: list[McpInstructions] = []
    agents: list[Agent] = []
    skills: Skills = field(default_factory=Skills)
    tool_search: ToolSearch = field(default_factory=ToolSearch)
    servers: list[Server] = []
    paid_tokens: int = 0

    def __post_init__(self) -> None:
        # Older clients do not report tool search, but show what it defers.
        self.tool_search.enabled |= not self.tool_search.mode and bool(self.deferred_tokens)

    @property
    def deferred_tokens(self) -> int:
        return self.category("system_tools_deferred", "mcp_tools_deferred")

    def category(self, *ids: str) -> int:
        return sum(category.tokens for category in self.categories if category.id in ids)

    @property
    def connected(self) -> list[Server]:
        return [server for server in self.servers if server.status == "connected"]

    @property
    def absent(self) -> list[Server]:
        """Those that should have connected."""
        return [server for server in self.servers if server.status not in ("connected", "disabled")]

    def tools_of(self, server: Server, loaded: bool) -> list[McpTool]:
        tools = (tool for tool in self.mcp_tools if tool.server_name in (server.key, server.name))
        return [tool for tool in tools if (tool.is_loaded or not self.tool_search.enabled) == loaded]

    def instruction_tokens(self, server: Server) -> int:
        return sum(each.tokens for each in self.mcp_instructions if each.server_name == server.name)

    def tokens_of(self, server: Server) -> int:
        return sum(tool.tokens for tool in self.tools_of(server, loaded=True)) + self.instruction_tokens(server)
