"""These tools read and change the long-term memory."""

from mentals.base.text import shorten
from mentals.core.ports import Outcome
from mentals.memory import editing
from mentals.memory.items import Item
from mentals.memory.store import Store
from mentals.tools.calling import ToolError, is_for_flow, within_limit
from mentals.tools.family import Family


class Collections(Family):
    """Stores, finds and rates what collections hold."""

    has_timeout = False  # the embedder may have to be downloaded first

    async def list_collections(self) -> Outcome:
        def all_names(store: Store) -> list[str]:
            shared = store.shared().names() if self.memory_service.scope else []
            return sorted({*store.names(), *shared})

        names = await self.memory_service.use(all_names)
        if_empty = "" if is_for_flow() else "There are no collections."
        return within_limit("\n".join(names) or if_empty, self.output_limit)

    async def create_collection(self, name: str) -> Outcome:
        def create(store: Store) -> Outcome:
            existed = store.has(name)
            with store.writing(name, create=True):
                return Outcome(f"The collection `{name}` {'exists' if existed else 'was made'}.")

        return await self.memory_service.use(create)

    async def delete_collection(self, name: str) -> Outcome:
        await self.memory_service.use(lambda store: store.delete(name))
        return Outcome(f"The collection `{name}` was deleted.")

    async def add_to_collection(self, collection_name: str, content: str) -> Outcome:
        return await self._remember(collection_name, {"content": content})

    async def add_fact(
        self, collection_name: str, subject: str, relation: str, object: str
    ) -> Outcome:
        parts = {"subject": subject, "relation": relation, "object": object}
        return await self._remember(collection_name, parts)

    async def _remember(self, name: str, parts: dict[str, str]) -> Outcome:
        """Store one part as a text, or three as a fact."""
        for key, text in parts.items():
            if not text.strip():
                raise ToolError(f"`{key}` is empty")

        def remember(store: Store) -> Outcome:
            existed = store.has(name)
            texts = [store.clean(text.strip()) for text in parts.values()]
            fact = (texts[0], texts[1], texts[2]) if len(texts) > 1 else None
            editing.remember(store, name, Item(" ".join(texts), fact=fact))
            return Outcome(f"It is in the {'' if existed else 'new '}collection `{name}`.")

        return await self.memory_service.use(remember)

    async def find_in_collection(self, collection_name: str, search_text: str) -> Outcome:
        hits = await self.memory_service.find(collection_name, search_text)
        if is_for_flow():
            return Outcome("\n".join(hit.in_full() for hit in hits), recalled=hits)
        text = "\n".join(hit.for_model() for hit in hits) or "Nothing was found."
        is_cut = len(text) > self.output_limit or any(hit.is_too_long for hit in hits)
        return Outcome(shorten(text, self.output_limit), recalled=hits, cut=is_cut)

    async def rate_memory(self, collection_name: str, number: int, useful: bool) -> Outcome:
        memory = self.memory_service
        if memory.scope:  # the number could be that of a private memory or of a shared one
            raise ToolError("memories are not rated in a private conversation")
        await memory.use(lambda store: editing.rate(store, collection_name, number, useful))
        return Outcome(f"Memory {number} now ranks {'higher' if useful else 'lower'}.")
