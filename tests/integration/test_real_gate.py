"""A gate of real llama-servers. `-s` prints the results."""

from tiny_model import SMOLLM2

GATE = f"gate --tasks niah_multikey_2 --lengths 256 --margin 10 --tolerance 5 --tokenizer {SMOLLM2} --out out"


def test_f16_is_no_worse_than_itself_and_ternary_weights_are_worse(cli, quantised, capsys):
    # Q2_K does too little harm here: most of this model's tensors have a width that it cannot take.
    servers = {"f16": quantised("F16"), "f16-again": quantised("F16"), "tq1_0": quantised("TQ1_0")}
    baseline, *variants = (
        f"llamacpp:smol --base-url {url} --label {label}" for label, url in servers.items()
    )
    outcomes = [cli(GATE, baseline, variant) for variant in variants]
    with capsys.disabled():
        print(*(outcome.err + outcome.out for outcome in outcomes), sep="\n")
    assert [outcome.code for outcome in outcomes] == [0, 3]
