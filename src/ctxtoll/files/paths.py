"""The folders that ctxtoll reads and writes. Light enough for hooks to import."""

import os


def client_folders() -> list[str]:
    """Every folder in which Claude Code may keep its files, the one that it writes to first."""
    named = [part.strip() for part in os.environ.get("CLAUDE_CONFIG_DIR", "").split(",") if part.strip()]
    folders = named or ["~/.claude", "~/.config/claude"]
    return list(dict.fromkeys(os.path.abspath(os.path.expanduser(folder)) for folder in folders))


def home() -> str:
    if named := os.environ.get("CTXTOLL_HOME"):
        return os.path.abspath(os.path.expanduser(named))
    from platformdirs import user_data_dir  # Slow to import, and hooks are always told the folder.

    return user_data_dir("ctxtoll", appauthor=False)


def install_record_paths() -> tuple[str, str]:
    """The record of what ctxtoll changed in the client's settings, and its spare."""
    return os.path.join(home(), "installed.json"), os.path.join(home(), "backups", "installed.json")


def own_path(*parts: str) -> str:
    """A path in ctxtoll's home, whose folder exists and is private."""
    path = os.path.join(home(), *parts)
    if not os.path.isdir(folder := os.path.dirname(path)):
        os.makedirs(home(), 0o700, exist_ok=True)
        os.makedirs(folder, 0o700, exist_ok=True)
    return path
