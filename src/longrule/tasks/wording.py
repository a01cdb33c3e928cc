"""RULER's prompt strings. A score is comparable only if they match to the character.

From Hsieh et al. 2024 (arXiv 2404.06654) and NVIDIA/RULER at c3f5e3b (Apache-2.0).
A head comes before the context and a tail after it.
"""

NOISE = "The grass is green. The sky is blue. The sun is yellow. Here we go. There and back again."

NEEDLE = "One of the special magic {types} for {key} is: {value}."
NIAH_ONE_HEAD = (
    "A special magic {type} is hidden within the following text. Make sure to memorize it. "
    "I will quiz you about the {type} afterwards.\n"
)
NIAH_ONE_TAIL = "\nWhat is the special magic {type} for {query} mentioned in the provided text?"
NIAH_ONE_PREFIX = " The special magic {type} for {query} mentioned in the provided text is"
NIAH_MANY_HEAD = (
    "Some special magic {types} are hidden within the following text. Make sure to memorize it. "
    "I will quiz you about the {types} afterwards.\n"
)
NIAH_MANY_TAIL = "\nWhat are all the special magic {types} for {query} mentioned in the provided text?"
NIAH_MANY_PREFIX = " The special magic {types} for {query} mentioned in the provided text are"

VT_HEAD = "Memorize and track the chain(s) of variable assignment hidden in the following text.\n\n"
VT_TAIL = "\nQuestion: Find all variables that are assigned the value {value} in the text above."
VT_PREFIX = (
    " Answer: According to the chain(s) of variable assignment in the text above, "
    "{count} variables are assigned the value {value}, they are: "
)
VT_FIRST = "VAR {name} = {value}"
VT_HOP = "VAR {name} = VAR {source} "

CWE_HEAD = (
    "Below is a numbered list of words. In these words, some appear more often than others. "
    "Memorize the ones that appear most often.\n"
)
CWE_TAIL = "\nQuestion: What are the {count} most common words in the above list?"
CWE_PREFIX = " Answer: The top {count} words that appear most often in the list are:"

FWE_HEAD = (
    "Read the following coded text and track the frequency of each coded word. "
    "Find the three most frequently appeared coded words. "
)
FWE_TAIL = (
    "\nQuestion: Do not provide any explanation. Please ignore the dots '....'. "
    "What are the three most frequently appeared words in the above coded text?"
)
FWE_PREFIX = " Answer: According to the coded text above, the three most frequently appeared words are:"
FWE_DOTS = "..."

_QA_ORDER = (
    "Answer the question based on the given documents. "
    "Only give me the answer and do not output any other words.\n\n"
)
QA_HEAD = _QA_ORDER + "The following are given documents.\n\n"
QA_TAIL = "\n\n" + _QA_ORDER + "Question: {question}"
QA_PREFIX = " Answer:"
QA_DOCUMENT = "Document {number}:\n"
