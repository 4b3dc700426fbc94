"""Text logs. The lines follow the print statements of each script; the numbers are made up."""

import pytest

from archbook.errors import InputError
from archbook.logs import read

LLMC = """\
| Parameter             | Value |
val loss 11.008205
step    1/20 | loss 11.011000 (+nanz)| norm 15.1000 (+nanz)| lr 8.57e-07 | \
2900.01 ms | 50.1% bf16 MFU | 1800 tok/s
step    2/20 | loss    -nan (+nanz)| norm 14.0000 (-1.20z)| lr 1.71e-06 | \
300.50 ms | 51.0% bf16 MFU | 1900 tok/s
val loss 10.500000
evaluating HellaSwag: 0/79\rHellaSwag: 2500/10000 = 0.250000
| Parameter             | Value |
val loss 10.700000
step    2/20 | train loss 10.600000 | norm 14.0000 | lr 1.71e-06 | (300.50 ms | 1900 tok/s)
"""
MEGATRON = """\
  train_iters ..................................... 100
[default7]: [2024-05-01 10:00:00] iteration       10/     100 | consumed samples:          320 | \
elapsed time per iteration (ms): 812.5 | lm loss: 1.045678E+01 | loss scale: 1.0 | \
number of nan iterations:   0 |
 validation loss at iteration 10 | lm loss value: 1.000000E+01 | lm loss PPL: 2.202647E+04 |
 iteration       20/     100 | consumed samples:          640 | loss scale: 1.0 | \
number of nan iterations:  10 |
 validation loss at iteration 20 on test set | lm loss value: NAN | lm loss PPL: 4.851652E+08 |
 validation loss at the end of training for val data | lm loss value: 9.000000E+00 |
"""


def test_llmc_evaluations_get_the_steps_done_even_after_a_restart(write, curves):
    found = curves(write(LLMC, "out.txt"))
    assert found["val_loss"] == [(0, 11.008205), (2, 10.5), (1, 10.7)]
    assert found["train_loss"] == [(1, 11.011), (2, "nan"), (2, 10.6)]
    assert found["hellaswag"] == [(2, 0.25)]
    first = {metric: points[0][1] for metric, points in found.items() if metric[-4:] not in ("loss", "swag")}
    assert first == {"norm": 15.1, "lr": 8.57e-7, "time": 2900.01, "mfu": 50.1, "tokens_per_second": 1800}


def test_llmc_on_a_cpu_counts_from_zero(write, curves):
    path = write("val loss 5.25\nstep 0: train loss 5.356189 (took 4301.069 ms)\nval loss 4.5\n", "out")
    assert curves(path) == {
        "val_loss": [(0, 5.25), (1, 4.5)],
        "train_loss": [(0, 5.356189)],
        "time": [(0, 4301.069)],
    }


def test_llmc_main_log(write, curves):
    path = write("s:0 tel:11.0082\ns:0 trl:11.0110 lr:0.000001\ns:250 eval:0.2500\n", "main.log")
    assert curves(path) == {
        "val_loss": [(0, 11.0082)],
        "train_loss": [(0, 11.011)],
        "lr": [(0, 1e-6)],
        "hellaswag": [(250, 0.25)],
    }


def test_megatron_s_missing_loss_is_nan_and_its_test_set_stays_apart(write, curves):
    found = curves(write(MEGATRON, "slurm-1.out"))
    assert found["lm loss"] == [(10, 10.45678), (20, "nan")]
    assert found["lm loss validation"] == [(10, 10), (20, 9)]
    assert found["lm loss validation ppl"] == [(10, 22026.47)]
    assert found["lm loss test"] == [(20, "nan")]
    assert found["consumed samples"] == [(10, 320), (20, 640)]
    assert found["elapsed time per iteration (ms)"] == [(10, 812.5)]


def test_modded_nanogpt_after_a_long_copy_of_its_script(write, curves):
    script = "print0(f'step:{step}/{steps} val_loss:{loss:.4f}', 1, 2)\n" * 6000
    path = write(script + "step:125/1750 val_loss:4.6512 train_time:9000ms step_avg:72.00ms\n", "a.txt")
    assert curves(path) == {"val_loss": [(125, 4.6512)], "train_time": [(125, 9000)], "step_avg": [(125, 72)]}


def test_a_line_cut_anywhere_gives_no_wrong_number(write, curves):
    whole = "\x1b[32mstep 0: train loss 4.4501, val loss 4.4402\x1b[0m\n"
    last = "step 200: train loss 2.4314, val loss 2.4601"
    for end in range(len(last)):
        assert curves(write(whole + last[:end], "a.log")) == {
            "train_loss": [(0, 4.4501)],
            "val_loss": [(0, 4.4402)],
        }
    assert curves(write(whole + last, "a.log"))["val_loss"][-1] == (200, 2.4601)


OWN = "Starting, at last\n[it 1] ce=3.5, acc=10%\n[it 2] ce=nan, acc=12.5%\n"


def test_any_other_log_is_read_through_a_pattern(write, curves):
    path = write(OWN, "a.log")
    with pytest.raises(InputError, match="--pattern"):
        read(path)
    expected = {"ce": [(1, 3.5), (2, "nan")], "acc": [(1, 10), (2, 12.5)]}
    assert curves(path, pattern=r"it (?P<step>\d+)\] ce=(?P<ce>\S+) acc=(?<acc>\S+)") == expected
    assert curves(path, pattern=r"it (?P<step>\d+)\] (?P<metric>\w+)=(?P<value>\S+)") == {
        "ce": expected["ce"]
    }


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [("(", "not a regular expression"), (r"ce=(\S+)", "no named group"), ("(?P<x>zz)", "No line of")],
)
def test_a_bad_pattern_is_explained(write, pattern, cause):
    with pytest.raises(InputError, match=cause):
        read(write(OWN, "a.log"), pattern=pattern)
