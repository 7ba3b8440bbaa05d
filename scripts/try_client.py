"""Run the tests that drive Claude Code against a published version of it.

python scripts/try_client.py latest
python scripts/try_client.py 2.1.330 tests/live
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

if len(sys.argv) < 2:
    sys.exit(__doc__)
if not (npm := shutil.which("npm")):
    sys.exit("npm is not installed, so the Claude Code client cannot be fetched.")
wanted = f"@anthropic-ai/claude-code@{sys.argv[1]}"
found = subprocess.run([npm, "view", wanted, "version"], capture_output=True, encoding="utf-8", check=False)
if found.returncode or len(found.stdout.split()) != 1:
    sys.exit(f"npm knows no single version {wanted}. To list them: npm view @anthropic-ai/claude-code versions")
version = found.stdout.strip()
print(f"Claude Code {version}", flush=True)
env = os.environ | {"CTXTOLL_CLIENT_VERSION": version, "CTXTOLL_REQUIRE_CLIENT": "1"}
sys.exit(subprocess.call([sys.executable, Path(__file__).with_name("test.py"), "-m", "client", *sys.argv[2:]], env=env))
