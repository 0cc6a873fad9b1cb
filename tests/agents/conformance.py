"""Runs MCP's own conformance suite against a service on loopback: `python -m tests.agents.conformance`.

It needs Node 22, and fetches the suite through `npx`. The suite's other scenarios either call tools and resources that
only its sample server has, or use prompts, logging and completions, which our server does not declare.
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.service.running import Service, issue

SUITE = "@modelcontextprotocol/conformance@0.1.16"
SCENARIOS = (
    "server-initialize",
    "ping",
    "tools-list",
    "resources-list",
    "server-sse-multiple-streams",
    "dns-rebinding-protection",
)


def main() -> int:
    with TemporaryDirectory() as folder:
        corpus = Path(folder) / "corpus.db"
        service = Service(corpus, issue(corpus))
        command = ["npx", "--yes", SUITE, "server", "--url", f"{service.url}mcp", "--scenario"]
        try:
            failed = [name for name in SCENARIOS if subprocess.run([*command, name], cwd=folder).returncode]
        finally:
            service.stop()
    print(f"Failed: {', '.join(failed)}" if failed else f"All {len(SCENARIOS)} scenarios passed.")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
