"""Train with a rubric as the reward, under TRL's GRPOTrainer: two steps of SmolLM2-135M on a CPU.

pip install trl
python examples/grpo.py --model openai
python examples/grpo.py --model compatible:qwen3 --base-url http://localhost:8000/v1
"""

import argparse
import tempfile

from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer

import judge

QUESTIONS = {
    "What is the capital of France?": ["Names Paris", "Mentions the Seine"],
    "Name a gas that plants give off.": ["Names oxygen", "Mentions photosynthesis"],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True, help="the judge")
    parser.add_argument("--base-url")
    flags = parser.parse_args()

    rows = [
        {"prompt": [{"role": "user", "content": question}], "rubric": rubric}
        for question, rubric in QUESTIONS.items()
    ]
    with (
        judge.Judge(flags.model, base_url=flags.base_url) as j,
        tempfile.TemporaryDirectory() as scratch,
    ):
        config = GRPOConfig(
            output_dir=scratch,
            max_steps=2,
            per_device_train_batch_size=4,
            num_generations=4,
            max_completion_length=32,
            logging_steps=1,
            save_strategy="no",
            report_to="none",
            use_cpu=True,
            bf16=False,
        )
        trainer = GRPOTrainer(
            model="HuggingFaceTB/SmolLM2-135M-Instruct",
            reward_funcs=j.reward(),  # each row's `rubric` column
            train_dataset=Dataset.from_list(rows),
            args=config,
        )
        trainer.train()
        print(f"{j.calls.sent} calls sent, {j.calls.cached} reused")


if __name__ == "__main__":
    main()
