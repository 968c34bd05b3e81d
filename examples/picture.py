"""Draw docs/screen.svg: the inbox on the made-up history."""

import asyncio
import re
import tempfile
from pathlib import Path

from history import write_history
from smithd.tui.app import SmithApp
from smithd.tui.listing import Question
from smithd.tui.settings import Settings

from smithd import AsyncClient

PICTURE = Path(__file__).parent.parent / "docs" / "screen.svg"


async def draw() -> str:
    with tempfile.TemporaryDirectory() as logs:
        write_history(Path(logs))
        async with AsyncClient.temporary() as store:
            await store.import_logs(env={"HOME": logs})
            app = SmithApp(AsyncClient(store.places.home), Question(), Settings(theme="dark"))
            async with app.run_test(size=(100, 28)) as pilot, asyncio.timeout(30):
                await app.search.selection()
                app.search.rows.move([row.role for row in app.search.rows.rows].index("waiting"))
                while not app.search.preview.reader.blocks:
                    await pilot.pause(0.05)
                await pilot.pause(0.5)
                return app.export_screenshot()


if __name__ == "__main__":
    # Without its web fonts, the picture loads nothing from elsewhere.
    svg = re.sub(r"@font-face \{.*?\}\s*", "", asyncio.run(draw()), flags=re.DOTALL)
    svg = svg.replace("Fira Code", "DejaVu Sans Mono, Menlo").replace(
        "<svg ", '<svg xml:space="preserve" ', 1
    )
    PICTURE.write_text(svg, "utf-8")
    print(f"Wrote {PICTURE}")
