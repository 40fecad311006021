"""LangGraph's store as a memory for ``longtask probe`` or ``react``.

It needs ``pip install langgraph``, and an OpenAI-compatible endpoint with an embedding model:

    longtask probe --episodes 5 --memory examples/langgraph_store.py:Store:base_url=URL

Any other store, such as the one on Postgres, has the same ``batch`` and ``search``. There, give
each instance a namespace of its own, since careers must share nothing.
"""

import os
import re

import openai

os.environ["LANGSMITH_TRACING_V2"] = "false"  # It outranks the other variables that turn it on.

from langgraph.store.base import PutOp
from langgraph.store.memory import InMemoryStore

NAMESPACE = ("memories",)


class Store:
    def __init__(self, base_url, embedder="text-embedding-3-small", dimensions=1536):
        self.client = openai.OpenAI(base_url=base_url, api_key=os.getenv("OPENAI_API_KEY", "none"))
        self.embedder = embedder
        index = {"embed": self.embed, "dims": dimensions, "fields": ["text"]}
        self.store = InMemoryStore(index=index)
        self.stored = 0
        self.sentences = []

    def remember(self, text):
        # One line may be a whole document, which alone would fill a recall's 4,000 characters.
        self.sentences += [part for part in re.split(r"\n|(?<=\.) ", text) if part.strip()]

    def end_task(self):
        """Store the task's distinct sentences, with one call for all their embeddings."""
        numbered = enumerate(dict.fromkeys(self.sentences), self.stored)
        puts = [PutOp(NAMESPACE, str(number), {"text": text}) for number, text in numbered]
        self.store.batch(puts)
        self.stored += len(puts)
        self.sentences = []

    def recall(self, query):
        found = self.store.search(NAMESPACE, query=query, limit=20)
        found.sort(key=lambda item: int(item.key))  # The order shows which value is newer.
        return [item.value["text"] for item in found]

    def embed(self, texts):
        response = self.client.embeddings.create(model=self.embedder, input=list(texts))
        return [item.embedding for item in response.data]
