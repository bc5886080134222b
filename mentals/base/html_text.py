"""This module converts HTML to Markdown, for fetched pages and for files."""

DEEPEST = 512  # levels of nested elements


def html_to_text(html: str, url: str | None = None) -> tuple[str, bool]:
    """Return Markdown without scripts or navigation, and whether parts were too deep to read.

    A page from a `url` also loses what looks like a sidebar. A file keeps that.
    """
    from html_to_markdown import ConversionOptions, PreprocessingOptions, convert

    options = ConversionOptions(
        base_url=url,
        bullets="-",
        extract_metadata=False,
        compact_tables=True,
        inline_data_media="drop_element",
        exclude_selectors=["nav", "svg", "iframe"],
        # Some sites are one large form.
        preprocessing=PreprocessingOptions(enabled=url is not None, remove_forms=False),
        max_depth=DEEPEST,
    )
    page = convert(html, options)
    is_cut = any("depth" in each.message.lower() for each in page.warnings)
    return (page.content or "").strip(), is_cut
