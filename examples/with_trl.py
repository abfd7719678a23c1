"""A small language model takes part of an exam, trains by TRL's GRPO, and takes it again.

pip install . trl
python examples/with_trl.py --steps 4 --positions 100

Those sizes suit a CPU, and only show that the parts fit. To learn anything, use a GPU, thousands of
steps, and the whole exam of 4,000 positions. The first run downloads the model from Hugging Face.
"""

import os

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # TRL reports each trainer to the Hub otherwise

import argparse
import tempfile

import torch
from datasets import Dataset
from transformers import AutoModelForCausalLM, AutoTokenizer
from trl import GRPOConfig, GRPOTrainer

import gravity_env
from gravity_env import text

GAME = "short"
REPLY_TOKENS = 14  # enough for "Move:" and a move. A model that is to think needs hundreds
REPLIES_PER_PROMPT = 4


class Player:
    """A language model as a function: prompts go in, and its likeliest replies come out."""

    def __init__(self, name):
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        self.model.to("cuda" if torch.cuda.is_available() else "cpu")

    @torch.no_grad()
    def __call__(self, prompts):
        self.model.eval()
        chats = [[{"role": "user", "content": prompt}] for prompt in prompts]
        rows = self.tokenizer.apply_chat_template(chats, add_generation_prompt=True)["input_ids"]

        # The rules are most of a prompt, and are the same in all, so the model reads them once.
        shared = os.path.commonprefix([row[:-1] for row in rows])  # noqa: RUF071 (no paths)
        prefix = torch.tensor([shared], device=self.model.device)
        cache = self.model(prefix, use_cache=True, logits_to_keep=1).cache
        cache.batch_repeat_interleave(len(rows))

        # What follows the shared prefix differs in length, so it is padded on the left.
        suffixes = {"input_ids": [row[len(shared) :] for row in rows]}
        suffixes = self.tokenizer.pad(suffixes, padding_side="left", return_tensors="pt")
        suffixes = suffixes.to(prefix.device)
        prefix = prefix.expand(len(rows), -1)
        tokens = torch.cat([prefix, suffixes["input_ids"]], dim=1)

        generated = self.model.generate(
            tokens,
            attention_mask=torch.cat([torch.ones_like(prefix), suffixes["attention_mask"]], dim=1),
            cache=cache,
            use_cache=True,
            max_new_tokens=REPLY_TOKENS,
            do_sample=False,
        )
        replies = generated[:, tokens.shape[1] :]
        return self.tokenizer.batch_decode(replies, skip_special_tokens=True)


def train(player, steps):
    """Train the player's model in place, for `steps` steps of GRPO."""
    positions = text.fresh_positions(GAME, max(steps, 1000), seed=0)  # none is in the exam
    rows = text.dataset(positions, list_moves=True, chat=True)
    with tempfile.TemporaryDirectory() as folder:
        config = GRPOConfig(
            output_dir=folder,
            max_steps=steps,
            learning_rate=1e-5,
            num_generations=REPLIES_PER_PROMPT,
            per_device_train_batch_size=REPLIES_PER_PROMPT,
            max_completion_length=REPLY_TOKENS,
            bf16=torch.cuda.is_available(),
            activation_checkpointing=False,
            logging_steps=1,
            save_strategy="no",
            report_to="none",
        )
        GRPOTrainer(
            model=player.model,
            processing_class=player.tokenizer,
            reward_funcs=text.reward,
            train_dataset=Dataset.from_list(rows),
            args=config,
        ).train()


def take_exam(name, agent, exam):
    """Grade `agent` on the positions of `exam`, print its regret, and return the result."""
    result = gravity_env.examine(agent, positions=exam)
    low, high = result.regret.interval
    print(f"{name}: regret per decision {result.regret.per_decision:.2%} ({low:.2%} to {high:.2%})")
    for counts in result.replies.values():
        print(f"  {counts.invalid_replies} of {counts.replies} replies were invalid")
    return result


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--steps", type=int, default=4, help="GRPO steps, each on one position")
    parser.add_argument("--positions", type=int, default=100, help="how many of the exam to use")
    arguments = parser.parse_args()

    exam = gravity_env.read_positions("exam", GAME)[: arguments.positions]
    player = Player(arguments.model)
    agent = text.TextAgent(GAME, player, list_moves=True)
    for bot in ("random", "greedy"):
        take_exam(bot, bot, exam)

    before = take_exam("before", agent, exam)
    train(player, arguments.steps)
    change = take_exam("after", agent, exam).less(before)
    low, high = change.interval
    print(f"change in regret: {change.per_decision:+.2%} ({low:+.2%} to {high:+.2%})")
