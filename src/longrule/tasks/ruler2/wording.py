"""RULERv2's prompt strings. A score is comparable only if they match to the character.

From NVIDIA's NeMo-Skills at 645cf567 (Apache-2.0). The two basic needle tasks use RULER's, with one word changed.
"""

QUESTION = "Question {id}: "
_QUESTIONS = "Below are some questions. I will ask you to "
COPY_ONE = _QUESTIONS + "copy one of them. Please copy and paste the question you find."
COPY_SOME = _QUESTIONS + "copy some of them. Please copy and paste the questions you find."
SOLVE_ONE = _QUESTIONS + (
    "solve one of them. Please solve the question you find and make sure to put the answer (and only answer) "
    "inside \\boxed\\{\\}."
)
COPY = "Please copy the Question {id} from the context."
COPY_AND_SOLVE = (
    "Please copy the Question {id} from the context and then solve it with an answer from A, B, C, D."
)
SOLVE = "Please solve the Question {id} from the context with an answer from A, B, C, D."
COPY_ALL = "Please find and copy all the Question {id} from the context."
COPY_ALL_THEN_ONE = (
    "Please first copy all the Question {id} from the context and then copy the {rank} (1 indexed) Question {id} "
    "at the end."
)
COPY_RANKED = "Please copy the {rank} (1 indexed) Question {id} from the context."
RANKS = ("1st", "2nd", "3rd", "4th")
EXAMPLES = "Here are some examples to help you understand the task:"
ACTUAL = "Here is the actual task you need to solve:"
SOLUTION = "Solution: \\boxed{{{letter}}}"

DOCUMENT = "Document {id}:\n"
_DOCUMENTS = "Below are some documents. "
_ONLY_INDEX = " Only give me the index without any document contents."
FIND_TEXT = (
    f"{_DOCUMENTS}I will give you a text at the end. Please find the document index of the text.{_ONLY_INDEX}"
)
FIND_RELEVANT = (
    f"{_DOCUMENTS}I will give you a question at the end. Please find the index of the most relevant document "
    f"that can help answer the question.{_ONLY_INDEX}"
)
ANSWER = (
    _DOCUMENTS + "I will ask you to answer a question based on the documents. Please answer the question."
)
ASK_TEXT = "Text: {query}\nMost relevant document index:"
ASK_RELEVANT = "Question: {query}\nIndex of the most relevant document that can help answer the question:"
ASK_COPY_AND_ANSWER = (
    "Please first find and copy paste the documents relevant to the following question and then answer it based "
    "on the documents you find.\n\nQuestion: {query}"
)
ASK_ANSWER = "Please answer the following question based on the documents.\n\nQuestion: {query}"
