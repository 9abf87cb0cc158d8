"""How long the explorer takes from a change of c to the redrawn page. It needs Chromium."""

import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from benchmarks.data import Case, simulate
from benchmarks.edits import duration, heading, row

# The last thing that each page draws.
PAGES = {
    "Units": ["units-table"],
    "Scatter plots": [
        f"scatter-{plot}" for plot in ("linear", "log", "density_linear", "density_log")
    ],
    "Boundaries": ["boundaries-ratio", "boundaries-symmetric"],
    "Statistics": ["statistics-figures"],
    "Workload": ["workload-curve"],
    "Other edits": ["other-comparison"],
}
# Types a value as a person would, and waits for the outputs and then for the screen.
CHANGE = """async ([c, outputs]) => {
    const start = performance.now(), input = document.getElementById("edit-c");
    const done = outputs.map((id) => new Promise((resolve) => {
        const output = $(document.getElementById(id));
        output.one(output.hasClass("plotted") ? "drawn" : "shiny:value", resolve);
    }));
    input.value = c;
    input.dispatchEvent(new Event("input", { bubbles: true }));
    await Promise.all(done);
    await new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)));
    return (performance.now() - start) / 1000;
}"""


def explorer(folder: Path) -> None:
    from playwright.sync_api import sync_playwright

    heading("Units", "Table", *list(PAGES)[1:])
    for units in (600, 200_000):
        for name, table in zip(("now.csv", "before.csv"), simulate(Case(units)), strict=True):
            table.write_csv(folder / name)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        command = [
            sys.executable,
            "-m",
            "dq_hb.cli",
            "explore",
            "now.csv",
            "before.csv",
            "--port",
            str(port),
        ]
        with (
            subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE) as server,
            sync_playwright() as driver,
        ):
            try:
                while b"http" not in server.stderr.readline():
                    assert server.poll() is None
                page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page(
                    viewport={"width": 1366, "height": 768}
                )
                page.goto(f"http://127.0.0.1:{port}/tune/")
                page.wait_for_selector(".units")
                times = []
                for name, outputs in PAGES.items():
                    page.get_by_role("tab", name=name).click()
                    time.sleep(5 if units > 600 else 1)
                    times.append(
                        median(page.evaluate(CHANGE, [c, outputs]) for c in (4.2, 4.1, 3.9, 3.8, 4))
                    )
            finally:
                server.terminate()
        row(f"{units:,}", *map(duration, times))
