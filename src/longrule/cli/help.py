"""The short `--help`: examples, then the flags that most people need. `--help-all` has every flag."""

from cyclopts.help import HelpPanel
from rich.console import Console
from rich.table import Table
from rich.text import Text

_SMOL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
_SERVED = "vllm:NAME --base-url http://localhost:8000/v1"
EXAMPLES = {
    "run": (
        f"{_SMOL} --lengths 1k,2k --samples 4",
        _SERVED,
        "MODEL --qa questions.xlsx --haystack documents/",
    ),
    "find": (f"{_SERVED} --up-to 32k", "MODEL OTHER_MODEL --max-cost 20", "MODEL --dry-run"),
    "gate": (
        'llamacpp:f16 "llamacpp:q4 --base-url http://localhost:8081"',
        "runs/baseline MODEL --fail-fast",
    ),
    "niah": (f"{_SMOL} --lengths 1k,2k,4k",),
    "sweep": ("MODEL --vary vt.num_hops=2,4,8 --lengths 4k,8k",),
}
_EVERYWHERE = "--lengths --base-url --max-cost --dry-run --out --json --verbose --config"
_MODEL = f"{_EVERYWHERE} --suite --tasks --qa --haystack --corpus --reasoning --max-time"
_SHOWN = {
    "run": f"{_MODEL} --samples --threshold --fail-under --batch --judge",
    "find": f"{_MODEL} --up-to --tolerance --monotone --share --threshold --fail-under",
    "gate": f"{_MODEL} --margin --tolerance --quick --fail-fast",
    "niah": f"{_EVERYWHERE} --depths --depth-steps --repeats --haystack --corpus",
    "sweep": f"{_EVERYWHERE} --vary --preset --samples --corpus",
}


def print_brief(name: str, about: str, panels: list[HelpPanel], console: Console) -> None:
    lines = [f"Usage: longrule {name} MODEL... [OPTIONS]", "", about, "", "Examples:"]
    lines += [f"  longrule {name} {example}" for example in EXAMPLES[name]]
    lines += ["", "A MODEL is SCHEME:NAME. The schemes are hf, vllm, sglang, llamacpp, ollama,"]
    lines += ["openai, anthropic, gemini and more; sim: is a simulated model, to try things.", ""]
    console.print(Text("\n".join(lines)), soft_wrap=True)
    table = Table.grid(padding=(0, 0, 0, 2), pad_edge=True)
    for entry in (entry for panel in panels for entry in panel.entries):
        if flag := next((each for each in entry.names if each in _SHOWN[name].split()), None):
            table.add_row(flag, entry.description)
    console.print(table)
    console.print(Text("\n--help-all lists every option."))
