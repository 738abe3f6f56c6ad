"""Compiles or runs the code in the docs, and follows their links.

A block after <!-- file: NAME --> is saved under that name for the blocks that follow. A block
after <!-- needs: WHAT --> cannot run here, so only its kcache commands and their flags are checked.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

source, build = (Path(path).resolve() for path in sys.argv[1:])
BLOCK = re.compile(r"(?:<!-- (file|needs): (.*?) -->\n)?```(\w+)\n(.*?)```", re.DOTALL)


def run(*words, text=None):
    done = subprocess.run(words, input=text, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{text or words}\n{done.stdout}{done.stderr}"
    return done.stdout


def commands_check(code):
    for line in re.findall(r"(?<![\w./-])kcache (?:exec --env|[a-z]+ [^|;&)>\n]*)", code):
        run("kcache", line.split()[1], "--help", *shlex.split(line, comments=True)[2:])


def block_check(mark, name, language, code, has_gpu):
    if mark == "file":
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(code)
    if language in ("c", "cpp"):  # The build compiles the examples.
        assert code in (path.read_text() for path in source.glob(f"examples/**/*.{language}")), code
    elif language == "cmake":
        example = "".join(path.read_text() for path in source.glob("examples/*/CMakeLists.txt"))
        assert all(line in example for line in code.splitlines()), code
    elif language == "python":
        compile(code, "docs", "exec")
        if has_gpu:
            Path("program.py").write_text(Path("program.py").read_text() + code)
            run(sys.executable, "program.py")
    elif language == "sh" and not mark:
        run("bash", "-euo", "pipefail", text=code)
    elif language == "sh":
        run("bash", "-n", text=code)
        commands_check(code)
    else:
        assert mark or language in ("text", "mermaid"), f"nothing checks this block:\n{code}"
        commands_check(code)


def links_check(page, text):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), f"{page.name} links to {target}"
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
            assert anchor in anchors, f"{page.name} links to {target}#{anchor}"


def page_check(page):
    shutil.copytree(source / "kernels", "kernels")
    for example in ("ptx/square.ptx", "library/example.cu", "plugins/*.cu", "tuning/*"):
        for path in (source / "examples").glob(example):
            shutil.copy(path, ".")
    Path("program.py").write_text(
        "a = b = out = __import__('cupy').ones(1000, 'f')\nimport kcache\n"
    )
    has_gpu = re.search(r"^ok +gpu", run("kcache", "doctor"), re.MULTILINE)
    text = page.read_text()
    links_check(page, text)
    blocks = BLOCK.findall(text)
    for mark, name, language, code in blocks:
        lacks_writer = ".fatbin" in code and "KCACHE_TEST_FATBIN" not in os.environ
        if ("nvcc " not in code or shutil.which("nvcc")) and not lacks_writer:
            block_check(mark, name, language, code, has_gpu)
    run("kcache", "stop")
    print(f"{page.name}: {len(blocks)} blocks")


os.environ["PATH"] = f"{build}/bin:{os.environ['PATH']}"
if "KCACHE_TEST_FATBIN" in os.environ:
    os.environ["LD_LIBRARY_PATH"] = os.environ["KCACHE_TEST_FATBIN"]
os.environ["PYTHONPATH"] = str(source / "python")
for page in [source / "README.md", *sorted(source.glob("docs/*.md"))]:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ.update(KCACHE_DIR=f"{folder}/cache", KCACHE_CONFIG=f"{folder}/config")
        page_check(page)
        os.chdir("/")

manual = (source / "docs/cli.md").read_text()
for variable in re.findall(r"^  (KCACHE_\w+)", run("kcache", "--help"), re.MULTILINE):
    assert f"`{variable}`" in manual, f"cli.md lacks {variable}"
