"""A memory system of your own for ``react``: it keeps what the user said, and nothing else.

Run it from this folder:

    longtask eval --env LongTaskAssistant-v1 --set tasks=8 \\
        --agent react:model=NAME,base_url=URL,memory=language_memory:UserMessages
"""


class UserMessages:
    reports_usage = True  # It makes no paid call, so a budget can be held.

    def __init__(self):
        self.said = []
        self.task = 1

    def remember(self, text):
        """Called with each action and its result, as they leave the model's prompt."""
        message = text.partition("\nUser")[2]
        if message:
            self.said.append(f"(task {self.task}) User{message}")

    def recall(self, query):
        """Called before each decision. What it returns is added to the prompt."""
        return self.said[-50:]

    def end_task(self):
        """Optional: called once a task's feedback has been remembered."""
        self.task += 1
