"""Run the named benchmarks, or all of them: python -m benchmarks [NAME ...] [--quick]"""

import subprocess
import sys

NAMES = (
    *("commands", "serving", "interfaces", "endurance", "windowing", "importing", "mimic_code"),
    *("kmeans", "bcq", "step_size", "policies", "intervals"),
)

options = [word for word in sys.argv[1:] if word.startswith("-")]
names = [word for word in sys.argv[1:] if word not in options] or NAMES
if unknown := set(names) - set(NAMES):
    sys.exit(f"There is no benchmark {min(unknown)}. There are: {', '.join(NAMES)}.")
for name in names:
    print(f"## {name}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *options], check=True)
