from api.collection_routes import add_collection_routes
from api.wire import new_router
from lorewright.library import prompt_library

router = new_router("prompts")

add_collection_routes(router, "/prompts/memory", prompt_library.MEMORY)
add_collection_routes(router, "/prompts/group", prompt_library.GROUP)
add_collection_routes(router, "/prompts/consolidation", prompt_library.CONSOLIDATION)
add_collection_routes(router, "/prompts/topical-clip", prompt_library.TOPICAL_CLIP)
add_collection_routes(router, "/prompts/compaction", prompt_library.COMPACTION)
