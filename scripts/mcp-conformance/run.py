"""Runs the client scenarios of the official MCP conformance suite against a build of Baton.

Usage: run.py BATON [SCENARIO...]. The suite's `conformance` and Node 22 must be on the PATH, as in `.ci/run`.
"""

import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

NO_ELICITATION = "it needs elicitation, and Baton puts no server's questions to the user"
NO_MACHINE_GRANTS = "Baton signs in as a person, with a browser"
NO_DPOP = "Baton sends bearer tokens only"
NO_SKILLS = "Baton reads skills from folders, not from MCP servers"
LEFT_OUT = {
    "elicitation-sep1034-client-defaults": NO_ELICITATION,
    "sep-2322-client-request-state": NO_ELICITATION,
    "auth/client-credentials-jwt": NO_MACHINE_GRANTS,
    "auth/client-credentials-basic": NO_MACHINE_GRANTS,
    "auth/wif-jwt-bearer": NO_MACHINE_GRANTS,
    "auth/enterprise-managed-authorization": "Baton does not exchange an identity provider's tokens",
    "auth/dpop": NO_DPOP,
    "auth/dpop-nonce": NO_DPOP,
    "sep-2640-client-no-prefetch": NO_SKILLS,
    "sep-2640-client-verify-digest": NO_SKILLS,
    "sep-2640-client-verify-size": NO_SKILLS,
    "sep-2640-client-verify-frontmatter": NO_SKILLS,
}
FIRST_STATELESS_REVISION = "2026-07-28"


class Case(NamedTuple):
    scenario: str
    revision: str


def listed_scenarios() -> dict[str, list[str]]:
    """Each scenario, with the revisions that it applies to."""
    listing = subprocess.run(["conformance", "list", "--client"], capture_output=True, text=True, check=True)
    return {name: tags.split(",") for name, tags in re.findall(r"- (\S+) \[(.+)\]", listing.stdout)}


def cases_of(scenario: str, revisions: list[str]) -> list[Case]:
    """The suite's servers have two behaviours, with and without `initialize`. The latest revision stands for each."""
    older = [revision for revision in revisions if revision < FIRST_STATELESS_REVISION]
    newer = [revision for revision in revisions if revision >= FIRST_STATELESS_REVISION]
    return [Case(scenario, max(group)) for group in (older, newer) if group]


def passes(baton: Path, case: Case) -> bool:
    """One run for each case: only then does the suite count a client that fails or hangs."""
    driver = shlex.join([sys.executable, str(Path(__file__).with_name("driver.py")), str(baton)])
    options = ["--command", driver, "--scenario", case.scenario, "--spec-version", case.revision]
    done = subprocess.run(["conformance", "client", *options], capture_output=True, text=True, check=False)
    # A scenario that is skipped exits with 0 too.
    checks = re.search(r"Passed: ([1-9]\d*)/", done.stderr)
    if done.returncode == 0 and checks:
        print(f"ok    {case.scenario} at {case.revision}: {checks[1]} checks", flush=True)
        return True
    print(f"FAIL  {case.scenario} at {case.revision}\n{done.stdout}{done.stderr}", flush=True)
    return False


def main(baton: str, *wanted: str) -> int:
    scenarios = listed_scenarios()
    if unknown := {*LEFT_OUT, *wanted} - scenarios.keys():
        sys.exit(f"The suite has no scenario {', '.join(sorted(unknown))}.")
    chosen = wanted or [name for name in scenarios if name not in LEFT_OUT]
    cases = [case for name in chosen for case in cases_of(name, scenarios[name])]
    with ThreadPoolExecutor(2) as pool:
        passed = sum(pool.map(lambda case: passes(Path(baton).resolve(), case), cases))
    if not wanted:
        for name, reason in LEFT_OUT.items():
            print(f"skip  {name}: {reason}")
    print(f"{passed} of {len(cases)} runs passed, of {len(chosen)} scenarios.")
    return 0 if passed == len(cases) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
