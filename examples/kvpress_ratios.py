"""How much of its KV cache can a model lose? Needs `pip install kvpress`; see docs/guides/kv-cache-paper.md."""

from kvpress import ExpectedAttentionPress
from transformers import AutoModelForCausalLM

import longrule
from longrule.integrations.kvpress import Pressed

model = AutoModelForCausalLM.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct", dtype="float32")
variants = {f"ratio={ratio}": Pressed(model, ExpectedAttentionPress(ratio)) for ratio in (0.25, 0.5, 0.75)}

# Short lengths, so that one core does it in minutes.
result = longrule.gate(
    {"full": model, **variants},
    tasks="niah_single_1,niah_single_2",
    lengths="384,640",
    corpus="builtin",
    out="runs/kvpress",
)
print(*result.write_report("runs/kvpress/report.html", export="md,tex,png"), sep="\n")
print(result)
