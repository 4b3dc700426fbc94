import pytest
from hypothesis import given
from hypothesis import strategies as st

from archbook.lab.anchoring.prompts import EXAMPLES, Prompter
from archbook.lab.anchoring.questions import Question, QuestionSet, load_set

DONOR = Question("donor", "Who is the author of Emma?", ("x",), "Emma", "author")


def prepare(tokenizer, *questions, seed=0):
    questions = QuestionSet("Test", list(questions), "", "")
    prompts, left_out = Prompter(tokenizer).prepare(questions, 100, seed)
    return {prompt.question.id: prompt for prompt in prompts}, left_out


@pytest.mark.parametrize(
    ("text", "subject", "exact"),
    [
        ("Who wrote Dune?", None, " wrote Dune"),
        ("who played the elephant man in the film", None, " played elephant man film"),
        ("In what city was Rafael Reyes born?", "Rafael Reyes", " city Rafael Reyes born"),
        ("What is John Mayne's occupation?", "John Mayne", " John Mayne occupation"),
        ("Who was the director of The Who?", "The Who", " director The Who"),
        ("Who was the producer of Who?", "Who", " producer Who"),
        # Half of the line's 12 tokens: the names first, and then other words from the left.
        ("Which big old red stone bridge crosses London Town", None, " big old red stone London Town"),
    ],
)
def test_exact_tokens_follow_the_rule(tokenizer, text, subject, exact):
    prompt = prepare(tokenizer, Question("q", text, ("x",), subject), DONOR)[0]["q"]
    assert tokenizer.decode([prompt.tokens[i] for i in prompt.exact]) == exact
    assert tokenizer.decode(Prompter(tokenizer).prefix + prompt.tokens) == f"{EXAMPLES}Q: {text}\nA:"


@given(text=st.text("abZ09 é字'-?", min_size=1, max_size=30), seed=st.integers(0, 99))
def test_the_control_is_as_many_other_tokens_of_the_line(tokenizer, text, seed):
    prompts, left_out = prepare(tokenizer, Question("q", text, ("x",)), DONOR, seed=seed)
    assert len(prompts) + left_out.total() == 2
    for prompt in prompts.values():
        assert len(set(prompt.control)) == len(prompt.exact) > 0
        assert not set(prompt.control) & set(prompt.exact)
        assert 0 <= min(prompt.control) <= max(prompt.control) < len(prompt.tokens) - len(["A", ":"])


def test_every_other_token_of_the_line_can_be_drawn(tokenizer):
    question = Question("q", "Who is the author of Dune?", ("x",), "Dune")
    prompts = [prepare(tokenizer, question, DONOR, seed=seed)[0]["q"] for seed in range(30)]
    drawn = {tokenizer.decode([prompt.tokens[i]]) for prompt in prompts for i in prompt.control}
    assert drawn == {"Q", ":", " Who", " is", " the", " of", "?", "\n"}


@pytest.mark.parametrize("seed", range(5))
def test_the_patch_takes_another_subject_with_the_same_relation(tokenizer, seed):
    prompts, _ = prepare(
        tokenizer,
        Question("q", "Who is the author of The Hobbit?", ("x",), "The Hobbit", "author"),
        Question("same subject", "Who is the author of the hobbit?", ("x",), "the hobbit", "author"),
        Question("other relation", "What is the capital of Peru?", ("x",), "Peru", "capital"),
        DONOR,
        seed=seed,
    )
    assert tokenizer.decode(prompts["q"].patched) == "Q: Who is the author of Emma?\nA:"


def test_unusable_questions_are_counted(tokenizer):
    name = "Xq Zv Kj Qz Vx Jq"
    prompts, left_out = prepare(
        tokenizer,
        Question("1", "why " * 70, ("x",)),
        Question("2", "Who is it?", ("x",)),
        Question("3", "Who wrote it?", ("x",), "Dune"),
        Question("4", f"Who is {name}?", ("x",), name),
        DONOR,
    )
    assert not prompts
    assert left_out == {
        "had over 64 tokens": 1,
        "had no exact tokens": 1,
        "did not contain their subject": 1,
        "had too few other tokens for the random control": 1,
        "had no other question to take a patch from": 1,
    }


def test_a_longer_run_extends_a_shorter_one(tokenizer):
    prompter, questions = Prompter(tokenizer), load_set("Sample", None)
    short, long, reseeded = (prompter.prepare(questions, *how)[0] for how in [(10, 0), (30, 0), (10, 1)])
    assert short == long[:10] != reseeded
