"""Text that is longer than it need be. It is the user's or a server's to shorten, so these findings are advice."""

from collections.abc import Iterator

from ctxtoll.audit.finding import Finding, Scene, listed
from ctxtoll.audit.instructions import estimated_tokens, is_rule, project_files, with_imports
from ctxtoll.audit.probe import NOISE_TOKENS, short_path
from ctxtoll.core.units import count
from ctxtoll.install.settings import config_folder

_LONG_TOKENS = 2000
_NEAR_THE_CUT_TOKENS = 500  # Nothing shorter has been cut, by any client.


def server_findings(scene: Scene) -> Iterator[Finding]:
    answer = scene.answer
    sizes = [each.tokens for each in answer.mcp_tools] + [each.tokens for each in answer.mcp_instructions]
    # What grows once the cut is lifted was cut.
    lifted = {"env": {"CLAUDE_CODE_MAX_MCP_DESCRIPTION_LENGTH": "1000000"}}
    uncut = scene.prober.ask(lifted) if max(sizes, default=0) > _NEAR_THE_CUT_TOKENS else answer
    whole = {tool.name: tool.tokens for tool in uncut.mcp_tools}
    for server in answer.connected:
        loaded, deferred = answer.tools_of(server, loaded=True), answer.tools_of(server, loaded=False)
        local = server.scope in ("project", "local")
        if loaded and answer.tool_search.enabled:
            yield Finding(
                id=f"always-load:{server.key}",
                title=f"{server.name} always loads {count(len(loaded), 'tool')}",
                detail="Remove `alwaysLoad` from the server's entry, and its tools wait until they are searched for."
                if server.config.always_load
                else f"The server marks them anthropic/alwaysLoad: {listed([tool.name for tool in loaded])}.",
                tokens=sum(tool.tokens for tool in loaded),
                project_only=local,
            )
        cut = [tool for tool in loaded + deferred if whole.get(tool.name, 0) > tool.tokens + NOISE_TOKENS]
        instructions = answer.instruction_tokens(server)
        cut_instructions = uncut.instruction_tokens(server) > instructions + NOISE_TOKENS
        if names := ["its instructions"] * cut_instructions + [tool.name for tool in cut]:
            yield Finding(
                id=f"descriptions:{server.key}",
                title=f"{server.name} has {count(len(names), 'description')} past the client's cut",
                detail=f"The model does not see the end of: {listed(names)}. Shorten them, with what matters first.",
                tokens=instructions * cut_instructions + sum(tool.tokens for tool in cut if tool in loaded),
                project_only=local,
            )
        if not instructions and loaded + deferred:
            yield Finding(
                id=f"no-instructions:{server.key}",
                title=f"{server.name} has no instructions",
                detail="Under tool search the model sees only its tools' names. A line or two says when to search.",
                project_only=local,
            )


def instruction_findings(scene: Scene) -> Iterator[Finding]:
    project = scene.prober.project
    sizes = {file.path: file.tokens for file in scene.answer.memory_files}
    if not scene.prober.trusted:  # The client was not shown them, but reading them runs nothing.
        sizes |= {path: estimated_tokens(path) for root in project_files(project) for path in with_imports(root)}
    rules: dict[bool, dict[str, int]] = {True: {}, False: {}}
    while sizes:  # An import is listed after the file that brings it in.
        root = next(iter(sizes))
        files = {path: sizes.pop(path) for path in with_imports(root) if path in sizes}
        name, total = short_path(root, project), sum(files.values())
        local = not root.startswith(config_folder()) or root.startswith(f"{config_folder()}/projects")
        if is_rule(root):
            rules[local][name] = total
        elif total >= _LONG_TOKENS:
            imports = [
                short_path(path, project) for path in sorted(files, key=lambda path: -files[path]) if path != root
            ]
            yield Finding(
                id=f"memory:{name}",
                title=f"{name} is long" + f", with {count(len(imports), 'import')}" * bool(imports),
                detail=f"It brings in {listed(imports)}. " * bool(imports)
                + "Keep what every task needs, and move the rest to skills or to rules with `paths:`.",
                tokens=total,
                project_only=local,
            )
    for local, found in rules.items():
        if found:
            yield Finding(
                id="rules" if local else "user-rules",
                title=f"{count(len(found), 'rule')} with no path scope",
                detail=f"Every session loads {listed(sorted(found, key=lambda name: -found[name]))}. "
                "With `paths:` in its front matter (`globs:` does nothing), a rule loads only for matching files.",
                tokens=sum(found.values()),
                project_only=local,
            )
