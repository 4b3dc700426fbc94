"""A generated maths task with a checkable answer: a chain of arithmetic modulo a prime.

    problem     a 3 b +5 c *7 d -2 =      a is 3, b is a + 5, c is b * 7, d is c - 2
    solution    a 3 b 8 c 1 d 10          modulo 11; each word is one token

The answer is the solution's last token. One problem in eight, chosen by a hash, is held out of all training.
"""

from dataclasses import dataclass

import numpy as np

from archbook.lab.training.trainer import IGNORE

_OPERATORS = "+-*"


@dataclass(frozen=True)
class MathsTask:
    modulus: int
    steps: int  # in the problems that are rewarded
    harder_steps: int  # pretraining sees every length from 1 to this
    slip_rate: float  # how often a step of a pretraining solution is replaced by a random number

    @property
    def vocabulary(self) -> int:
        """The count of tokens: the numbers, each operator with each number from 1, "=", and the names."""
        return self._equals_token + 1 + self.harder_steps + 1

    def problems(self, count: int, steps: int, held_out: bool, generator: np.random.Generator) -> np.ndarray:
        """Draw problems from the held-out part or from the rest, as [count, 2 * steps + 3] tokens."""
        drawn = np.empty((0, steps + 1), dtype=np.int64)
        while len(drawn) < count:
            terms = generator.integers(self.modulus, self._equals_token, (count, steps + 1))
            terms[:, 0] = generator.integers(self.modulus, size=count)
            drawn = np.concatenate([drawn, terms[_is_held_out(terms) == held_out]])
        return np.pad(self._with_names(drawn[:count]), ((0, 0), (0, 1)), constant_values=self._equals_token)

    def distinct_problems(
        self, count: int, steps: int, held_out: bool, generator: np.random.Generator
    ) -> np.ndarray:
        drawn = np.unique(self.problems(4 * count, steps, held_out, generator), axis=0)
        if len(drawn) < count:
            raise ValueError(f"there are too few problems of {steps} steps to draw {count} different ones")
        return generator.permutation(drawn)[:count]

    def solutions(self, problems: np.ndarray, slips: np.random.Generator | None = None) -> np.ndarray:
        """Return the worked solutions, as [count, 2 * steps + 2] tokens.

        With a generator for `slips`, some steps get a random number, and the working carries on from it.
        """
        start, *operations = problems[:, 1::2].T
        values = [start]
        for operation in operations:
            operator, operand = np.divmod(operation - self.modulus, self.modulus - 1)
            last, operand = values[-1], operand + 1
            value = np.choose(operator, [last + operand, last - operand, last * operand]) % self.modulus
            if slips:
                slipped = slips.random(len(value)) < self.slip_rate
                value = np.where(slipped, slips.integers(self.modulus, size=len(value)), value)
            values.append(value)
        return self._with_names(np.stack(values, axis=1))

    def examples(self, count: int, generator: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Draw pretraining inputs and targets, of mixed lengths. Only the solutions carry a loss."""
        inputs = np.zeros((count, 4 * self.harder_steps + 4), dtype=np.int16)
        targets = np.full_like(inputs, IGNORE)
        lengths = generator.integers(1, self.harder_steps + 1, count)
        for steps in range(1, self.harder_steps + 1):
            rows = np.flatnonzero(lengths == steps)
            problems = self.problems(len(rows), steps, held_out=False, generator=generator)
            solutions = self.solutions(problems, slips=generator)
            end = 4 * steps + 4
            inputs[rows, :end] = np.concatenate([problems, solutions[:, :-1]], axis=1)
            targets[rows, end - solutions.shape[1] : end] = solutions
        return inputs, targets

    @property
    def _equals_token(self) -> int:
        return self.modulus + len(_OPERATORS) * (self.modulus - 1)

    def _with_names(self, terms: np.ndarray) -> np.ndarray:
        """Put a variable's name (a, b, c...) before each term."""
        names = np.broadcast_to(self._equals_token + 1 + np.arange(terms.shape[1]), terms.shape)
        return np.stack([names, terms], axis=2).reshape(len(terms), 2 * terms.shape[1])


def _is_held_out(terms: np.ndarray) -> np.ndarray:
    """Whether the top three bits of each problem's hash are set, as they are for one in eight."""
    hashes = np.zeros(len(terms), dtype=np.uint64)
    for column in terms.T.astype(np.uint64):
        hashes = (hashes ^ (hashes >> 29) ^ column) * np.uint64(0x9E3779B97F4A7C15)
    return hashes >> 61 == 7
