"""mem0 as a memory for ``longtask probe`` or ``react``. It needs ``pip install mem0ai``.

Give it an OpenAI-compatible endpoint that serves a chat model and an embedding model:

    longtask probe --episodes 5 --memory examples/mem0_memory.py:Mem0:base_url=URL,model=NAME

Each ``add`` calls the model with a prompt of about 10,000 tokens, so turns are added in batches.
Telemetry is off, and mem0 keeps its files in a temporary folder. If spaCy or fastembed is
installed, it downloads their models too.
"""

import os
import tempfile

from longtask.agents import report_usage

# mem0 reads these as it is imported.
FOLDER = tempfile.TemporaryDirectory(prefix="mem0-")
os.environ["MEM0_TELEMETRY"] = "False"
os.environ["MEM0_DIR"] = FOLDER.name
os.environ.pop("OPENROUTER_API_KEY", None)  # With it, mem0 would call OpenRouter and not base_url.

import mem0  # noqa: E402

BATCH_CHARS = 16_000
"""mem0 embeds a whole batch at once, and embedding models read about 8,000 tokens."""


class Mem0:
    """Prices are for a million tokens of the chat model. The embeddings' cost isn't counted."""

    def __init__(
        self,
        base_url,
        model,
        embedder="text-embedding-3-small",
        dimensions=1536,
        input_price=None,
        output_price=None,
    ):
        endpoint = {"openai_base_url": base_url, "api_key": os.getenv("OPENAI_API_KEY", "none")}
        llm = {"model": model, "response_callback": self.note_usage}
        store = {"path": ":memory:", "embedding_model_dims": dimensions}
        self.memory = mem0.Memory.from_config(
            {
                "llm": {"provider": "openai", "config": llm | endpoint},
                "embedder": {"provider": "openai", "config": {"model": embedder} | endpoint},
                "vector_store": {"provider": "qdrant", "config": store},
                "history_db_path": ":memory:",
            }
        )
        self.prices = (input_price, output_price)
        self.turns = []

    def remember(self, text):
        if sum(map(len, self.turns)) + len(text) > BATCH_CHARS:
            self.end_task()
        self.turns.append(text)

    def end_task(self):
        if self.turns:
            self.memory.add("\n".join(self.turns), user_id="user")
        self.turns = []

    def recall(self, query):
        found = self.memory.search(query, filters={"user_id": "user"}, top_k=20)["results"]
        found.sort(key=lambda item: item["created_at"])  # The order shows which value is newer.
        return [item["memory"] for item in found]

    def note_usage(self, llm, response, parameters):
        sent = response.usage.prompt_tokens
        written = response.usage.completion_tokens
        cost = None
        if None not in self.prices:
            input_price, output_price = self.prices
            cost = (sent * input_price + written * output_price) / 1e6
        report_usage(input_tokens=sent, output_tokens=written, cost=cost)
