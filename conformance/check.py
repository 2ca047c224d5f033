"""Runs the conformance suite's client scenarios, and server-everything. Start it with conformance/run."""

import re
import subprocess
import sys
from pathlib import Path

import everything

DRIVER = Path(__file__).with_name("driver.py")

# Not run: each tests a feature that this client does not offer.
NOT_OFFERED = {
    "auth/basic-cimd": "needs a client metadata document on a public HTTPS site",
    "auth/client-credentials-jwt": "extension: private_key_jwt",
    "auth/enterprise-managed-authorization": "extension: token exchange with an identity provider",
    "auth/dpop": "extension: DPoP",
    "auth/dpop-nonce": "extension: DPoP",
    "auth/wif-jwt-bearer": "extension: workload identity",
    "sep-2640-client-no-prefetch": "extension: skills",
    "sep-2640-client-verify-digest": "extension: skills",
    "sep-2640-client-verify-size": "extension: skills",
    "sep-2640-client-verify-frontmatter": "extension: skills",
}


def scenarios():
    listing = subprocess.run(["conformance", "list", "--client"], capture_output=True, text=True, check=True)
    return re.findall(r"^  - (\S+)", listing.stdout, re.MULTILINE) or sys.exit("The suite lists no scenario.")


def check(scenario):
    """Whether it passed, or None if it was not run."""
    if scenario in NOT_OFFERED:
        print(f"skip  {scenario} ({NOT_OFFERED[scenario]})")
        return None
    command = ["conformance", "client", "--command", f'"{sys.executable}" "{DRIVER}"', "--scenario", scenario]
    run = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    tally = "".join(re.findall(r"^Passed: (.*)", run.stdout, re.MULTILINE))
    passed = run.returncode == 0
    print(f"{'pass' if passed else 'FAIL'}  {scenario} ({tally})")
    if not passed:
        print(run.stdout, file=sys.stderr)
    return passed


def main(names):
    results = []
    for name in names or ["everything", *scenarios()]:
        if name == "everything":
            results += map(everything.check, everything.TRANSPORTS)
        else:
            results.append(check(name))
    print(f"{results.count(True)} passed, {results.count(False)} failed, {results.count(None)} skipped")
    return 1 if False in results else 0


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    sys.exit(main(sys.argv[1:]))
