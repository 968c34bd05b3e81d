"""A made-up llm database, with a conversation that began in the old tables and went on in the new."""

import apsw
from smithd.importers.llm import FORMAT as FORMAT

FILE_NAME = "logs.db"


def example():
    db = apsw.Connection(":memory:")
    db.execute("""
        CREATE TABLE _llm_migrations (name);
        CREATE TABLE fragments (id INTEGER PRIMARY KEY, content);
        INSERT INTO fragments VALUES (1, 'Oranges, sugar.');

        CREATE TABLE responses (
            id, conversation_id, model, prompt, response, datetime_utc, input_tokens, output_tokens);
        INSERT INTO responses VALUES
            ('r1', 'c1', 'old', 'price this marmalade', '', '2026-03-01T10:00:00', 10, 1),
            ('r2', 'c1', 'old', '', 'Two pounds.', '2026-03-01T10:00:01', 20, 2);
        CREATE TABLE prompt_fragments (response_id, fragment_id, "order");
        INSERT INTO prompt_fragments VALUES ('r1', 1, 0);
        CREATE TABLE tool_calls (response_id, name, arguments, tool_call_id);
        INSERT INTO tool_calls VALUES ('r1', 'price', '{"item": "sugar"}', NULL);
        CREATE TABLE tool_results (response_id, name, output, tool_call_id, exception);
        INSERT INTO tool_results VALUES ('r2', 'price', 'Error: closed', NULL, 'OSError: closed');

        CREATE TABLE messages (hash, parent_hash, role);
        INSERT INTO messages VALUES
            ('h1', NULL, 'user'), ('h2', 'h1', 'assistant'), ('h3', 'h2', 'user'), ('h4', 'h3', 'assistant');
        CREATE TABLE parts (message_hash, position, type, text, payload);
        INSERT INTO parts VALUES
            ('h1', 0, 'text', 'price this marmalade', NULL),
            ('h2', 0, 'text', 'Two pounds.', NULL),
            ('h3', 0, 'text', NULL, '{"text_ref": [{"fragment": 1}, {"literal": " Halved?"}]}'),
            ('h4', 0, 'reasoning', 'Divide.', NULL),
            ('h4', 1, 'text', 'One pound.', NULL);
        CREATE TABLE turns (
            id, thread_id, parent_message_hash, tip_message_hash, model, datetime_utc,
            input_tokens, output_tokens, token_details);
        INSERT INTO turns VALUES ('t1', 'c1', 'h3', 'h4', 'new', '2026-03-02T10:00:00+00:00',
            40, 4, '{"prompt_tokens_details": {"cached_tokens": 15}}');
    """)
    return db.serialize("main")


LACKS = {
    "undone": "llm cannot take a turn back",
    "scratch": "only its database is looked at",
    "title": "a conversation's name is only the start of its first prompt",
    "folder": "llm does not log it",
}
TOKENS = (55 + 50 + 60, 7 + 5 + 6, 15, 0)


def hard_case():
    db, steps = apsw.Connection(":memory:"), []
    db.deserialize("main", example())
    for change in (
        """UPDATE responses SET prompt = 'typed1?' WHERE id = 'r1';
        UPDATE parts SET text = 'typed1?' WHERE message_hash = 'h1';
        CREATE TABLE attachments (id, type, path);
        INSERT INTO attachments VALUES ('a1', 'application/pdf', '/src/seen1.pdf');
        CREATE TABLE prompt_attachments (response_id, attachment_id);
        INSERT INTO prompt_attachments VALUES ('r1', 'a1');
        INSERT INTO messages VALUES ('h5', NULL, 'system'), ('h6', 'h5', 'user'), ('h7', 'h6', 'assistant');
        INSERT INTO parts VALUES
            ('h5', 0, 'text', 'other1', NULL), ('h6', 0, 'text', 'typed2', NULL),
            ('h7', 0, 'reasoning', 'thought1', NULL), ('h7', 1, 'stray1', NULL, NULL),
            ('h7', 2, 'text', 'Yes.', NULL);
        INSERT INTO turns VALUES ('t2', 'c2', 'h6', 'h7', 'new', '2026-03-03T10:00:00', 50, 5, NULL)""",
        """CREATE TABLE threads (id, forked_from);
        INSERT INTO threads VALUES ('c3', 'c2');
        INSERT INTO messages VALUES ('h8', 'h7', 'user'), ('h9', 'h8', 'assistant');
        INSERT INTO parts VALUES ('h8', 0, 'text', 'typed3', NULL), ('h9', 0, 'text', 'Forked.', NULL);
        INSERT INTO turns VALUES ('t3', 'c3', 'h8', 'h9', 'new', '2026-03-04T10:00:00', 60, 6, NULL)""",
    ):
        db.execute(change)
        steps.append({".config/io.datasette.llm/logs.db": db.serialize("main")})
    return steps
