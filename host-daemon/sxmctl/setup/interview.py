"""Collects the questions and the notes that come up while a result is put together."""

from collections.abc import Mapping, Sequence

from sxmctl.errors import BadInputError
from sxmctl.setup.messages import NO, YES, Question
from sxmctl.wording import unknown


class Interview:
    def __init__(self, answers: Mapping[str, str]) -> None:
        self.questions: list[Question] = []
        self.notes: list[str] = []
        self.prefix = ""  # names the board in question, if there are several
        self._answers = answers

    def note(self, text: str) -> None:
        if self.prefix + text not in self.notes:
            self.notes.append(self.prefix + text)

    def choose(self, key: str, text: str, choices: Sequence[str], default: str) -> str:
        question = Question(id=key, text=self.prefix + text, choices=list(choices), default=default)
        self.questions.append(question)
        answer = self._answers.get(key, default).strip().lower()
        if answer not in choices:
            raise BadInputError(f"{key}: {unknown('answer', answer, choices)}")
        return answer

    def confirm(self, key: str, text: str, default: bool) -> bool:
        return self.choose(key, text, (YES, NO), YES if default else NO) == YES

    def require_no_stray_answer(self) -> None:
        asked = [question.id for question in self.questions]
        for key in sorted(self._answers.keys() - set(asked)):
            raise BadInputError(unknown("question", key, asked))


def free_name(stem: str, *taken: Mapping[str, object]) -> str:
    """Returns the stem with the lowest number that no part, fan or zone has."""
    names = (f"{stem}{number}" for number in range(1 + sum(map(len, taken))))
    return next(name for name in names if not any(name in each for each in taken))
