"""Projects for Node, installed in a copy so that the checkout stays clean."""

import os
import shutil
import subprocess


def installed(project, copy):
    shutil.copytree(project, copy, ignore=shutil.ignore_patterns("node_modules", "dist", "generated.ts"))
    run_in(copy, "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline")
    return copy


def run_in(folder, *command, server=None):
    variables = {"CATCHMENT_URL": server.url, "CATCHMENT_TOKEN": server.token} if server else {}
    result = subprocess.run(
        command, cwd=folder, env=os.environ | variables, capture_output=True, text=True, timeout=300
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result
