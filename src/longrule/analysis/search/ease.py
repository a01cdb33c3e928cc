"""Which of RULER's tasks models usually find easy. A search starts from this guess at every length.

It may not learn that from its other lengths: they score the very problems that this one draws next, and a bet
that knows its problem's luck is no fair bet.

The figures are mean log-odds, less their own mean, of seven published rows of scores by task, held to 0.2 to 99.8:
GPT-4 and Llama 3.1 8B (NVIDIA/RULER issues 63 and 100), Mistral 7B at two lengths (NVIDIA/RULER at f36197b),
Phi-3.5-mini (Rya-Sanovar/RULER at 99cd4ca) and two Nemotrons (NVIDIA-NeMo/Skills at 8b18f39).
"""

EASE = {
    "niah_single_1": 2.7,
    "niah_single_2": 1.6,
    "niah_single_3": 1.2,
    "niah_multikey_1": 0.1,
    "niah_multikey_2": 0.9,
    "niah_multikey_3": -0.1,
    "niah_multivalue": -0.3,
    "niah_multiquery": 0.8,
    "vt": 0.3,
    "cwe": -0.7,
    "fwe": -1.1,
    "qa_1": -2.1,
    "qa_2": -3.3,
}
