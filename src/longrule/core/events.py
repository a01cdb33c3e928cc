"""How long work reports on itself."""


class Events:
    """Does nothing. The command line overrides it to write to standard error."""

    def note(self, text: str) -> None: ...

    def inform(self, text: str) -> None:
        """A note that several models of one command would each give."""
        self.note(text)

    def warn(self, text: str) -> None: ...

    def confirm(self, question: str) -> bool:
        return False

    def download(self, name: str, done: int, total: int) -> None: ...

    def status(self, text: str) -> None:
        """Where work stands whose end is not known."""

    def progress(self, samples: int, tokens: int, tokens_left: int) -> None:
        """Samples and tokens done by this command, and the tokens still to do."""
