"""Use an installed hilum as docs/install.md says, with nothing of the checkout at hand."""

import re
import shlex
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from platform import python_version
from urllib.request import HTTPCookieProcessor, build_opener

from hilum.rig.programs import free_port, running


def hilum(*arguments):
    command = [Path(sys.executable).with_name("hilum"), *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=300).stdout


def last_command(output):
    return shlex.split(output.splitlines()[-1])


def worklist(server):
    """Signs in by the link that was printed, and fetches the first page with all that it loads."""
    pattern = re.compile(r"(http://\S+)/enter/\S+")
    server.wait_until(lambda: pattern.search(server.log.read_text()))
    link, browser = pattern.search(server.log.read_text()), build_opener(HTTPCookieProcessor())
    page = browser.open(link[0]).read().decode()
    assets = re.findall(r'"(/static/[^"]+)"', page)
    assert "Sign out" in page and assets and all(browser.open(link[1] + asset).read() for asset in assets)
    return page


assert not find_spec("torch")
assert Path(find_spec("hilum").origin).is_relative_to(sys.prefix)

shown = hilum("demo")
assert "FLAGGED" in shown and len(list(Path("demo-output").glob("*report.dcm"))) == 2, shown
demo_port = re.search(r"console = { port = (\d+)", Path("demo-output/site/hilum.toml").read_text())[1]
with running(last_command(shown), int(demo_port)) as console:
    assert "PHANTOM" in worklist(console)

serve, config, port = last_command(hilum("init")), Path("hilum.toml"), free_port()
config.write_text(config.read_text().replace("11112", str(port)).replace("8411", str(free_port())))
hilum("doctor", "--config", config)
with running(serve, port) as server:
    subprocess.run([sys.executable, "-m", "pynetdicom", "echoscu", "127.0.0.1", str(port)], check=True)
    worklist(server)
assert server.process.returncode == 0
print(f"{hilum('--version').strip()} on Python {python_version()}: demo, init, doctor and serve work")
