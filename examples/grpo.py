"""Train a language model on the chain world with TRL's GRPOTrainer and the progress reward.

    python examples/grpo.py Qwen/Qwen3-0.6B

The model is a folder or a name on the Hugging Face Hub. Its chat template must take tools.
"""

import sys

from trl import GRPOConfig, GRPOTrainer

from longtask.integrations import grpo


def make_trainer(model, **options):
    defaults = {
        "output_dir": "runs/grpo",
        "max_steps": 200,
        "num_generations": 8,
        "max_completion_length": 4096,  # For the whole episode, tool results included.
        "chat_template_kwargs": {"enable_thinking": False},
        "report_to": "none",
    }
    return GRPOTrainer(
        model,
        args=GRPOConfig(**(defaults | options)),
        train_dataset=grpo.dataset(1000),
        environment_factory=grpo.environment("LongTask-v0", length=4),
    )


if __name__ == "__main__":
    trainer = make_trainer(sys.argv[1])
    trainer.train()
    trainer.save_model()
