/* The style sheet of the page, light and dark. */
#pragma once

/* clang-format off */
#define PAGE_STYLE \
    ":root { color-scheme: light dark; --text: #1c2128; --faint: #636c76; --page: #fff;\n" \
    "  --panel: #f5f7f9; --line: #dde2e8; --accent: #2f6cb3; --bad: #c0172d; --odd: #946200; }\n" \
    "@media (prefers-color-scheme: dark) {\n" \
    "  :root { --text: #dfe5ec; --faint: #98a2ad; --page: #14181d; --panel: #1d232a;\n" \
    "    --line: #323a44; --accent: #78b0f0; --bad: #ff8189; --odd: #e2b552; }\n" \
    "  img { filter: invert(.89) hue-rotate(180deg); } }\n" \
    "body { max-width: 64rem; margin: 0 auto; padding: 1rem 1rem 4rem; color: var(--text);\n" \
    "  background: var(--page); font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }\n" \
    "h1 { margin: .5rem 0 0; font-size: 1.7rem; }\n" \
    "h2 { display: inline; font-size: 1.1rem; }\n" \
    "body > details, section { margin-top: 1.3rem; }\n" \
    "summary { cursor: pointer; }\n" \
    ".lead { margin: 0; color: var(--faint); font-size: 1.1rem; }\n" \
    "dl { display: grid; grid-template-columns: max-content 1fr; gap: 0 1.2rem; }\n" \
    "dt, th, .type, .note { color: var(--faint); }\n" \
    "dd { margin: 0; }\n" \
    "pre, .outline { font: 13px/1.5 ui-monospace, monospace; margin: .5rem 0 0; }\n" \
    "pre, .problems { padding: .7rem 1rem; border-radius: 6px; background: var(--panel); }\n" \
    "pre, .members { overflow-x: auto; }\n" \
    ".problems { border-left: 4px solid var(--bad); }\n" \
    ".problems ul { margin: .3rem 0 0; padding-left: 1.2rem; }\n" \
    ".problems h2, .bad { color: var(--bad); }\n" \
    ".odd { color: var(--odd); }\n" \
    ".outline details > :not(summary) { margin-left: 1.1rem; }\n" \
    ".outline summary { display: flex; flex-wrap: wrap; justify-content: end; gap: 0 1rem;\n" \
    "  position: relative; padding: .25rem 0 .25rem 1.1rem; border-top: 1px solid var(--line); }\n" \
    ".outline summary:hover { background: var(--panel); }\n" \
    ".outline summary::before { content: '\\25b8'; position: absolute; left: 0; color: var(--faint); }\n" \
    ".outline [open] > summary::before { content: '\\25be'; }\n" \
    ".name { flex: auto; }\n" \
    "@media (max-width: 36rem) { .name { flex-basis: 100%; } }\n" \
    ".scope > summary > .name { font-weight: bold; }\n" \
    ".count { min-width: 5ch; text-align: right; }\n" \
    "img { display: block; width: 100%; min-width: 42rem; height: auto; margin-bottom: .5rem;\n" \
    "  box-sizing: border-box; border: 1px solid #dde2e8; border-radius: 6px; }\n" \
    "table { width: 100%; margin-bottom: .5rem; border-collapse: collapse; }\n" \
    "td, th { padding: 0 0 0 1rem; font-weight: normal; text-align: right; white-space: nowrap; }\n" \
    "td:first-child { padding: 0; text-align: left; }\n" \
    "svg { width: 96px; height: 16px; fill: var(--accent); vertical-align: middle; }\n"
/* clang-format on */
