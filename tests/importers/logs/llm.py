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
