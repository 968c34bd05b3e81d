"""The types of lines, items and events that hold nothing to keep, or repeat what others hold."""


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


SILENT_LINES = _names(
    "world_state token_usage_record inter_agent_communication inter_agent_communication_metadata"
    " dynamic_tools_updated security_risk_score"
)
SILENT_ITEMS = _names(
    "ghost_snapshot additional_tools compaction compaction_summary compaction_trigger context_compaction"
    " configuration_update"
)
SILENT_EVENTS = _names(
    "user_message agent_message agent_reasoning agent_reasoning_raw_content item_completed task_started"
    " turn_started thread_settings_applied context_compacted exited_review_mode undo_completed"
    " guardian_assessment web_search_end image_generation_end view_image_tool_call dynamic_tool_call_request"
    " dynamic_tool_call_response sub_agent_activity collab_agent_spawn_end collab_agent_interaction_end"
    " collab_waiting_end collab_close_end collab_resume_end"
)
