"""A loopback "model" that gives every harness the same right, partly right and wrong replies."""

from contextlib import contextmanager

from loopback import Answer, serve
from making import tokenizer
from tiny_model import SMOLLM2

import longrule


def _reply(example, turn):
    answers = example.answers
    return [
        " Here:\n\n" + ", ".join(answers),  # lost to a stop at a blank line
        " " + ", ".join(answers[: (len(answers) + 1) // 2]).upper(),
        " I do not know.",
        " " + answers[-1],
        "",
    ][turn % 5]


class Script:
    """Knows only the prompts that longrule makes, so any other prompt fails the request."""

    def __init__(self, **options):
        self.options = {"corpus": "builtin", **options}
        self.examples = list(longrule.generate(SMOLLM2, **self.options))
        self.replies = {
            example.input + example.answer_prefix: (_reply(example, turn), example)
            for turn, example in enumerate(self.examples)
        }
        self.miscount, self.echo, self.finish = 0, False, "stop"

    def result(self):
        """What `longrule run` makes of the replies."""
        result = longrule.run(
            lambda prompt, max_tokens: self.replies[prompt][0],
            SMOLLM2,
            progress=False,
            no_first_check=True,
            **self.options,
        )
        assert result.complete
        return result

    def __call__(self, call):
        if call.method == "GET":
            return Answer({}, 404)
        body, smol = call.body, tokenizer(SMOLLM2)
        if "messages" in body:
            (message,) = body["messages"]
            prompt = smol.render(message["content"])
        else:
            (ids,) = body["prompt"]
            prompt = smol.inner.decode(ids)
        if prompt not in self.replies:
            return Answer({"error": {"message": "not one of longrule's prompts"}}, 400)
        text, example = self.replies[prompt]
        if (body["max_tokens"], body["temperature"]) != (example.max_new_tokens, 0):
            return Answer({"error": {"message": "not RULER's decoding"}}, 400)
        for stop in body.get("stop") or []:
            text = text.split(stop)[0]
        text, tokens = prompt if self.echo else text, example.prompt_tokens + self.miscount
        choice = {"index": 0, "text": text, "message": {"role": "assistant", "content": text}}
        return {
            "id": "1",
            "model": "m",
            "choices": [{**choice, "finish_reason": self.finish}],
            "usage": {"prompt_tokens": tokens, "completion_tokens": 5, "total_tokens": tokens + 5},
        }


@contextmanager
def scripted(**options):
    """Yields the script, with `.url` and `.calls`."""
    script = Script(**options)
    with serve(script) as server:
        script.url, script.calls = server.url + "/v1", server.calls
        yield script
