"""TRL and `datasets`, with a tiny untrained Qwen3-VL and its real chat template."""

import itertools
import json
from importlib.resources import files

import datasets
import numpy as np
import pytest
import tokenizers
import transformers
import trl
from trl_grpo import make_trainer

import vista_gym
from tests.support.model_server import ModelServer
from tests.support.players import Player, solution
from vista_agents import VistaAgent

SPECIAL = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<|vision_start|>", "<|vision_end|>", "<|image_pad|>"]
ON_A_CPU = {"use_cpu": True, "bf16": False, "max_steps": 1, "logging_steps": 1, "report_to": [], "save_strategy": "no"}


def template(name):
    return files("trl").joinpath("chat_templates", f"{name}.jinja").read_text("utf-8")


@pytest.fixture
def processor():
    """Its tokens are bytes."""
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    core = tokenizers.Tokenizer(tokenizers.models.BPE({letter: i for i, letter in enumerate(alphabet)}, []))
    core.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = tokenizers.decoders.ByteLevel()
    core.add_special_tokens([*SPECIAL, "<|video_pad|>"])
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=core, eos_token=SPECIAL[2], pad_token=SPECIAL[0])
    pictures = transformers.Qwen2VLImageProcessor(patch_size=16, size={"shortest_edge": 4096, "longest_edge": 4096})
    return transformers.Qwen3VLProcessor(
        pictures, tokenizer, transformers.Qwen3VLVideoProcessor(), template("qwen3_vl")
    )


@pytest.fixture
def model(processor):
    token = processor.tokenizer.convert_tokens_to_ids
    sizes = {"hidden_size": 16, "intermediate_size": 16}
    rope = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 1, 1]}
    heads = {"num_hidden_layers": 1, "num_attention_heads": 2, "num_key_value_heads": 2, "head_dim": 8}
    config = transformers.Qwen3VLConfig(
        text_config=sizes | heads | {"vocab_size": len(processor.tokenizer), "rope_parameters": rope},
        vision_config=sizes | {"depth": 1, "num_heads": 2, "out_hidden_size": 16, "deepstack_visual_indexes": [0]},
        image_token_id=token("<|image_pad|>"),
        video_token_id=token("<|video_pad|>"),
        vision_start_token_id=token("<|vision_start|>"),
        vision_end_token_id=token("<|vision_end|>"),
    )
    config.architectures = ["Qwen3VLForConditionalGeneration"]
    return transformers.Qwen3VLForConditionalGeneration(config)


def test_grpo_takes_a_step_on_the_games_rewards(model, processor, tmp_path, monkeypatch):
    """Of two rollouts, the first solves a level, and the second gives up."""
    config = trl.GRPOConfig(
        "out", num_generations=2, per_device_train_batch_size=2, max_completion_length=4000, shuffle_dataset=False,
        **ON_A_CPU,
    )  # fmt: skip
    trainer = make_trainer(model, config, processing_class=processor)
    player, length, turns = Player(solution("flip", 0)), len(vista_gym.games.solve("flip", 0)[0]), itertools.count()

    def generate(prompts, *arguments, **options):
        pixels = player.call(turn := next(turns))
        thousandths = {name: round((pixels[name] + 0.5) * 1000 / 512) for name in "xy" if name in pixels}
        call = json.dumps({"name": "play", "arguments": pixels | thousandths})
        texts = [f"<tool_call>\n{call}\n</tool_call>" if turn < length else "Done.", "I give up."]
        return [processor.tokenizer.encode(f"{text}<|im_end|>") for text in texts[: len(prompts)]], None, None

    monkeypatch.setattr(trainer, "_generate_single_turn", generate)
    trainer.train()
    step, score = trainer.state.log_history[0], vista_gym.run("gen-flip", "solver", "run", max_actions=length).score
    assert score > 0
    assert (step["reward"], step["tools/failure_frequency"]) == (pytest.approx(score / 200), 0)
    assert step["grad_norm"] > 0


@pytest.fixture
def runs(tmp_path):
    with ModelServer(Player(solution("flip"))) as server:
        vista_gym.run("gen-flip", VistaAgent(**server.model_args("anthropic")), "runs/a-model", max_actions=3)
    vista_gym.run("gen-slide", "solver", "runs/b-solver", renderer="text", max_actions=2)
    return tmp_path / "runs"


def load(file):
    return datasets.load_dataset("parquet", data_files=str(file), split="train")


def test_datasets_loads_an_export_as_it_was_and_chat_templates_render_it(runs, processor):
    pictures, text = load(vista_gym.to_chat(runs, "chat.parquet"))
    run = vista_gym.Run.open(runs / "a-model")
    assert (pictures["messages"], pictures["tools"]) == (run.messages()[0].messages, run.messages()[0].tools)
    assert np.array_equal(pictures["images"][2].convert("RGB"), run.memory.inspect(2))
    assert (pictures["source"], text["source"], text["images"]) == ("model", "solver", [])
    for name, row in [("qwen3_vl", pictures), ("qwen3_5_think", pictures), ("qwen3", text), ("gptoss", text)]:
        rendered = processor.tokenizer.apply_chat_template(
            row["messages"], tools=row["tools"], chat_template=template(name), tokenize=False
        )
        assert rendered.count("<|image_pad|>") == len(row["images"])
        assert all(part in rendered for part in ("read_pixels", "ACTION", "levels_completed", "never seen"))


def test_sft_takes_a_step_on_an_export(runs, model, processor):
    rows = load(vista_gym.to_chat(runs / "a-model", "chat.parquet", chat_completions=True))
    config = trl.SFTConfig("out", max_length=None, **ON_A_CPU)
    trainer = trl.SFTTrainer(model, config, train_dataset=rows, processing_class=processor)
    assert 0 < trainer.train().training_loss < 10
