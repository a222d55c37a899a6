// The page's style sheet.
#pragma once

namespace hone::cli::report {

// The classes c0 to c3, faint and loss set a colour, which marks take as `currentColor`.
inline constexpr char kStyle[] = R"css(
:root { color-scheme: light dark; --paper: #fff; --ink: #1c2330; --soft: #5d6675; --rule: #e1e5eb;
  --card: #f4f6f9; --blue: #1f68c4; --orange: #c9650a; --green: #11866f; --purple: #8b4bbf;
  --red: #c4303b; --grey: #9aa3b1; }
@media screen and (prefers-color-scheme: dark) {
  :root { --paper: #14181f; --ink: #e3e7ee; --soft: #9da7b6; --rule: #2d3440; --card: #1d232d;
    --blue: #66a8ff; --orange: #f2a04e; --green: #45c4a8; --purple: #c392ee; --red: #ff7d86;
    --grey: #727c8b; }
}
.c0 { color: var(--blue) } .c1 { color: var(--orange) } .c2 { color: var(--green) }
.c3 { color: var(--purple) } .faint { color: var(--grey) } .loss { color: var(--red) }

body { max-width: 1040px; margin: 0 auto; padding: 32px 20px 64px; background: var(--paper);
  color: var(--ink); font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
h1 { margin: 0 0 4px; font-size: 26px; line-height: 1.25; }
h2 { margin: 44px 0 6px; font-size: 19px; break-after: avoid; }
h3 { margin: 22px 0 4px; font-size: 15px; break-after: avoid; }
p { margin: 8px 0; }
code { font: 12px/1.5 ui-monospace, monospace; }
small, .note, dt, summary { color: var(--soft); font-size: 13px; }
small { display: block; }
.problem { display: inline-block; }
summary { cursor: pointer; }
section > details > summary { padding: 8px 0; }
.nothing, .warning, .cards > div { padding: 12px 16px; border-radius: 6px; background: var(--card); }
.warning { border-left: 4px solid var(--orange); font-size: 13px; line-height: 1.8; }
.cards, .panels { display: grid; gap: 14px; margin: 18px 0;
  grid-template-columns: repeat(auto-fill, minmax(290px, 1fr)); }
.cards b { display: block; font-size: 28px; line-height: 1.3; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 2px 16px; align-items: baseline; }
dd { margin: 0; font-size: 13px; }
mark { padding: 0 6px; border: 1px solid; border-radius: 9px; background: none;
  color: var(--orange); font-size: 11px; white-space: nowrap; }

.scroll, section > figure { overflow-x: auto; }
section > figure > .plot { min-width: 900px; }
table { width: 100%; min-width: 900px; table-layout: fixed; border-collapse: collapse;
  font-size: 13px; font-variant-numeric: tabular-nums; }
th, td { padding: 5px 8px; border-bottom: 1px solid var(--rule); text-align: left;
  vertical-align: baseline; }
th { color: var(--soft); font-weight: 600; }
tr { break-inside: avoid; }
td small { font-size: 11px; }
td summary { display: inline list-item; }
.savings :is(th, td):is(:nth-child(1), :nth-child(n+3):nth-child(-n+7)),
.knobs :is(th, td):nth-child(n+2):nth-child(-n+4),
.failures :is(th, td):nth-child(-n+2) { text-align: right; }
.savings th { width: 88px; }
.savings th:nth-child(1) { width: 34px; }
.savings th:nth-child(2) { width: auto; }
.savings th:nth-child(3) { width: 52px; }
.savings th:nth-child(7) { width: 104px; }
.savings th:nth-child(8) { width: 130px; }
.knobs th:nth-child(1) { width: 120px; }
.knobs th:nth-child(n+2):nth-child(-n+4), .failures th:nth-child(-n+2) { width: 72px; }
.knobs th:nth-child(5) { width: 220px; }

.bar { width: 100%; height: 11px; fill: currentColor; overflow: visible; }
figure { margin: 0; break-inside: avoid; }
figcaption { font-size: 13px; }
.panels figure { display: grid; align-content: space-between; }
.legend span { margin-right: 18px; font-size: 13px; }
.plot { display: block; width: 100%; }
.plot text { fill: var(--soft); font-size: 12px; }
.plot .label { fill: var(--ink); paint-order: stroke; stroke: var(--paper); stroke-width: 3; }
.plot polyline { fill: none; stroke: currentColor; stroke-width: 1.5; }
.plot .grid { stroke: var(--rule); stroke-width: 1; }
.plot .level { stroke: var(--soft); stroke-width: 1; }
.plot .roof { stroke-dasharray: 7 4; }
.plot .thin { opacity: .45; stroke-width: 1; }
.plot .thick { opacity: .45; stroke-width: 6; }
.plot circle { fill: currentColor; fill-opacity: .8; }
@media print { table, section > figure > .plot { min-width: 0; } }
.plot .hollow { fill-opacity: 0; stroke: currentColor; stroke-opacity: .6; }
)css";

}  // namespace hone::cli::report
