"""Real servers with SmolLM2, on free loopback ports. `servers.sh` installs them."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import pytest
from huggingface_hub import hf_hub_download
from tiny_model import COMMIT, SMOLLM2

INSTALLED = Path(__file__).parents[2] / ".servers"
LLAMA = INSTALLED / "llama.cpp" / "bin"
OLLAMA = INSTALLED / "ollama" / "bin" / "ollama"
FILES = ("config.json", "generation_config.json", "model.safetensors", "special_tokens_map.json")
PLAIN = "FROM {folder}\nPARAMETER num_thread 1\n"
# Each of these would change a reply if it reached the model.
HOSTILE = """FROM plain
PARAMETER temperature 2
PARAMETER repeat_penalty 2
PARAMETER presence_penalty 2
PARAMETER frequency_penalty 2
PARAMETER num_ctx 256
PARAMETER num_predict 1
PARAMETER stop "."
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def launch(command, port, health, home, env=()):
    """Yields the server's address once `health` answers."""
    url, log = f"http://127.0.0.1:{port}", home / "server.log"
    env = {**os.environ, "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", **dict(env)}
    with log.open("w") as output:
        process = subprocess.Popen(
            list(map(str, command)), env=env, stdout=output, stderr=output, start_new_session=True
        )
    try:
        deadline = time.monotonic() + 300
        while not healthy(url + health):
            if process.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"{command[0]} did not start:\n{log.read_text()[-2000:]}")
            time.sleep(0.2)
        yield url
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # Ollama's model runs in a child process
        process.wait()


def healthy(url):
    try:
        return httpx.get(url, trust_env=False).is_success
    except httpx.HTTPError:
        return False


@pytest.fixture(scope="session")
def weights(tmp_path_factory):
    if not OLLAMA.exists():
        pytest.fail("The servers are not installed. Run `make test-servers`.")
    folder = tmp_path_factory.mktemp("weights")
    for name in (*FILES, "tokenizer.json", "tokenizer_config.json"):
        shutil.copyfile(hf_hub_download(SMOLLM2, name, revision=COMMIT), folder / name)
    return folder


def call(*command, env=None):
    done = subprocess.run(list(map(str, command)), env=env, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr[-2000:]
    return done.stdout


@pytest.fixture(scope="session")
def ollama(weights, tmp_path_factory):
    """Serves `smol`, with hostile defaults, and `plain`, with a context of 512 tokens."""
    home, port = tmp_path_factory.mktemp("ollama"), free_port()
    env = {
        **os.environ,
        "HOME": str(home),
        "OLLAMA_HOST": f"127.0.0.1:{port}",
        "OLLAMA_MODELS": str(home / "models"),
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_CONTEXT_LENGTH": "512",
    }
    with launch([OLLAMA, "serve"], port, "/api/version", home, env) as url:
        for name, text in {"plain": PLAIN.format(folder=weights), "smol": HOSTILE}.items():
            (home / "Modelfile").write_text(text)
            call(OLLAMA, "create", name, "-f", home / "Modelfile", env=env)
        yield url


@pytest.fixture(scope="session")
def converted(ollama):
    """The GGUF file that Ollama made."""
    shown = httpx.post(f"{ollama}/api/show", json={"model": "plain"}, trust_env=False).json()
    return re.search(r"^FROM (.+)$", shown["modelfile"], re.MULTILINE)[1]


@pytest.fixture
def restart(converted, tmp_path):
    """`with restart(flags, quantisation)` serves smol.gguf, always at one address."""
    port, link = free_port(), tmp_path / "smol.gguf"

    def start(flags="", quantisation="Q8_0"):
        if not (file := tmp_path / quantisation).exists():
            call(LLAMA / "llama-quantize", converted, file, quantisation, 1)
        link.unlink(missing_ok=True)
        link.symlink_to(file)
        flags = f"--host 127.0.0.1 --port {port} -t 1 -c 2048 {flags}"
        return launch([LLAMA / "llama-server", "-m", link, *flags.split()], port, "/health", tmp_path)

    return start


@pytest.fixture
def quantised(converted, tmp_path):
    """`quantised("F16")` starts one more llama-server, and gives its address."""

    def start(quantisation):
        port, home = free_port(), Path(tempfile.mkdtemp(dir=tmp_path))
        call(LLAMA / "llama-quantize", converted, home / "smol.gguf", quantisation, 1)
        flags = f"--host 127.0.0.1 --port {port} -t 1 -c 1024 -np 1"
        return stack.enter_context(
            launch([LLAMA / "llama-server", "-m", home / "smol.gguf", *flags.split()], port, "/health", home)
        )

    with ExitStack() as stack:
        yield start


@pytest.fixture(scope="session")
def llamacpp(converted, tmp_path_factory):
    """Serves `smol` with 1,024 tokens and hostile defaults."""
    home, port = tmp_path_factory.mktemp("llamacpp"), free_port()
    # This build has no fast code for float16.
    call(LLAMA / "llama-quantize", converted, home / "smol.gguf", "F32", 1)
    flags = f"--host 127.0.0.1 --port {port} -t 1 -c 1024 --temp 2 --repeat-penalty 2 --dry-multiplier 5"
    with launch(
        [LLAMA / "llama-server", "-m", home / "smol.gguf", *flags.split()], port, "/health", home
    ) as url:
        yield url


@pytest.fixture(scope="session")
def transformers_serve(weights, tmp_path_factory):
    home, port = tmp_path_factory.mktemp("transformers"), free_port()
    flags = f"--host 127.0.0.1 --port {port} --device cpu --dtype float32"
    command = [Path(sys.executable).with_name("transformers"), "serve", weights, *flags.split()]
    env = {"PYTHONPATH": str(INSTALLED / "python"), "HF_HUB_OFFLINE": "1"}
    with launch(command, port, "/health", home, env) as url:
        yield url
