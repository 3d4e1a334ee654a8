"""What some tests need from outside Python. In CI, its absence is a failure and not a skip."""

import os
import shutil

import pytest


def lacking(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"this needs {what}")


def program(name):
    return shutil.which(name) or lacking(name)
