/** The pages' whole stylesheet. */
export const pageStyle = `
:root {
  color-scheme: light dark;
  --page: #f6f5f1; --card: #fff; --sunk: #f4f3ef; --line: #e0ded6; --ink: #1d1f23; --soft: #5f636b; --link: #2450b8;
  --good: #17703a; --bad: #b3261e; --wait: #8a5a00;
  --added: #e4f6e8; --added-word: #b4e8c2; --removed: #fdeae8; --removed-word: #f8c2bd;
  --keyword: #9c1458; --string: #0a4a6e; --comment: #4c525b; --number: #763c00; --title: #5a2ca8;
  --mono: ui-monospace, SFMono-Regular, Menlo, Consolas, "Liberation Mono", monospace;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #111317; --card: #1a1d23; --sunk: #13151a; --line: #2e323b; --ink: #e7e8ea; --soft: #9ba1ac; --link: #8db0ff;
    --good: #62d08a; --bad: #ff8f86; --wait: #e9b44c;
    --added: #14291c; --added-word: #1e5232; --removed: #321a1a; --removed-word: #652826;
    --keyword: #ffb0cf; --string: #a5d6ff; --comment: #bcc3cd; --number: #ffc98f; --title: #dcc0ff;
  }
}
* { box-sizing: border-box; }
body { margin: 0 auto; max-width: 72rem; padding: 0 1.25rem 3rem; background: var(--page); color: var(--ink);
  font: 15px/1.55 system-ui, -apple-system, "Segoe UI", sans-serif; overflow-wrap: anywhere; }
a { color: var(--link); text-underline-offset: 2px; }
p, ul, ol, pre, blockquote { margin: 0 0 .75rem; }
ul, ol { padding-left: 1.25rem; }
:is(section, blockquote, details, li) > :last-child { margin-bottom: 0; }
code, pre { font: .86em/1.5 var(--mono); }
:not(pre) > code { padding: .1em .35em; border-radius: 4px; background: color-mix(in srgb, var(--soft) 14%, transparent); }
pre { max-height: 28rem; padding: .65rem .85rem; overflow: auto; border: 1px solid var(--line); border-radius: 6px; background: var(--sunk); }
pre code { font: inherit; }
pre.wrap, [id^=about] pre { white-space: pre-wrap; }
pre.tail { display: flex; flex-direction: column-reverse; }
#about-proposed pre { max-height: none; }
#next pre { max-height: 11rem; user-select: all; }
blockquote { padding-left: .85rem; border-left: 3px solid var(--line); }
blockquote table { display: block; margin-bottom: .75rem; overflow-x: auto; overflow-wrap: normal; }
blockquote :is(th, td) { padding: .2rem .6rem; border: 1px solid var(--line); }
table { border-collapse: collapse; }
summary { min-height: 44px; padding: .65rem 0; cursor: pointer; }
small, time, .soft { color: var(--soft); }
.good { --tone: var(--good); } .bad { --tone: var(--bad); } .wait { --tone: var(--wait); } .busy { --tone: var(--link); } .idle { --tone: var(--soft); }
b { color: var(--tone, inherit); }

nav { display: flex; flex-wrap: wrap; gap: .25rem 1.1rem; align-items: center; min-height: 3.5rem; padding: .3rem 0; border-bottom: 1px solid var(--line); }
nav strong { margin-right: auto; font: italic 600 1.2rem Georgia, "Times New Roman", serif; }
nav strong a { color: inherit; text-decoration: none; }
:is(nav, .place, .files, #pause) a, header > a, a.load { display: inline-flex; align-items: center; min-width: 44px; min-height: 44px; }
nav form { margin: 0; }
.place { display: flex; flex-wrap: wrap; gap: 0 1rem; align-items: baseline; margin: 0; }
header { padding: 1rem 0 .75rem; }
header > a { margin-right: 1rem; }
h1 { margin: .6rem 0 .5rem; font-size: clamp(1.35rem, 4vw, 1.9rem); line-height: 1.2; letter-spacing: -.015em; }
.state { white-space: nowrap; padding: .2rem .7rem; border-radius: 1rem; font-size: .82rem; background: color-mix(in srgb, var(--tone) 13%, transparent); }
.state::before { content: ""; display: inline-block; width: .5em; height: .5em; margin: 0 .45em .08em 0; border-radius: 50%; background: currentColor; }
.warning { margin-top: 1rem; padding: .75rem 1rem; border: 1px solid var(--bad); border-radius: 8px; background: var(--removed); }
.warning > :last-child { margin-bottom: 0; }
.facts { display: flex; flex-wrap: wrap; gap: .75rem 2.5rem; margin: 0 0 1.5rem; }
.facts dt, h2, h3 { color: var(--soft); font-size: .74rem; font-weight: 600; letter-spacing: .07em; text-transform: uppercase; }
.facts dd { margin: 0; font-weight: 600; }
.facts small { font-weight: 400; }

.columns { display: grid; grid-template-columns: minmax(0, 1fr) 21rem; gap: 0 1rem; align-items: start; }
section { margin-bottom: 1rem; padding: 1rem 1.15rem; border: 1px solid var(--line); border-radius: 10px; background: var(--card); }
h2, h3 { margin: 0 0 .7rem; }
#next { border-color: color-mix(in srgb, var(--tone) 55%, var(--line)); }
#next h2 { color: var(--tone); }

.timeline, .transcript { margin: 0; padding: 0; list-style: none; font-size: .9rem; }
.timeline li { position: relative; margin-left: .25rem; padding: 0 0 .7rem 1.1rem; border-left: 1px solid var(--line); line-height: 1.35; }
.timeline li:last-child { padding-bottom: 0; border-color: transparent; }
.timeline li::before { content: ""; position: absolute; top: .3em; left: -5px; width: 9px; height: 9px; border: 2px solid var(--soft); border-radius: 50%; background: var(--card); }
.timeline li:last-child::before { border-color: var(--tone); background: var(--tone); }
.timeline time { display: block; font-size: .76rem; font-variant-numeric: tabular-nums; }
.scroll { display: flex; flex-direction: column-reverse; max-height: 30rem; margin-bottom: .75rem; overflow: auto; }
.transcript li { padding: .35rem 0; border-top: 1px solid var(--line); white-space: pre-wrap; }
.transcript li:first-child { border: 0; }
.transcript :is(.tool, .output) { color: var(--soft); font: .82rem/1.5 var(--mono); }
.transcript .turn { font-weight: 600; }
.transcript .error { color: var(--bad); }
.scroll:last-child { margin-bottom: 0; }
.signature + .signature { margin-top: .75rem; padding-top: .75rem; border-top: 1px solid var(--line); }
.round { border-top: 1px solid var(--line); }
.round summary { padding: .65rem 0; }
.round[open] { padding-bottom: .75rem; }
.signature small { display: block; }

.files { padding: 0; list-style: none; }
:is(.files, .file summary) code { padding: 0; background: none; }
.file { margin-bottom: .75rem; overflow: hidden; border: 1px solid var(--line); border-radius: 6px; background: var(--card); }
details.file:not([open]) { content-visibility: auto; contain-intrinsic-size: auto 2.9rem; }
.file summary { padding: .65rem .75rem; background: var(--sunk); outline-offset: -2px; }
.file summary code { font-weight: 600; }
.file > p { margin: 0; padding: .5rem .75rem; }
.sides { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(18rem, 100%), 1fr)); gap: .5rem; padding: .5rem; }
.sides figure { margin: 0; font-weight: 600; }
.sides a { display: block; min-height: 2.75rem; }
.sides img { display: block; max-width: 100%; height: auto; max-height: 120rem; object-fit: contain; outline: 1px solid var(--line); background: repeating-conic-gradient(#8885 0 25%, #8882 0 50%) 0 0 / 1rem 1rem; }
.diff { width: 100%; table-layout: fixed; font: .8rem/1.6 var(--mono); tab-size: 4; }
.diff td { padding: 0 .6ch 0 0; vertical-align: top; white-space: pre-wrap; }
.diff td:not(:last-child) { width: 6ch; color: var(--soft); text-align: right; white-space: nowrap; user-select: none; }
.diff td:nth-child(3) { width: 2.4ch; }
.hunk { color: var(--soft); } .added { background: var(--added); } .removed { background: var(--removed); }
.diff .k { color: var(--keyword); } .diff .s { color: var(--string); } .diff .n { color: var(--number); } .diff .t { color: var(--title); }
.diff .c { color: var(--comment); font-style: italic; }
.diff .u { border-radius: 2px; background: var(--bad); color: var(--card); }
.folds b { display: block; margin-top: .4rem; }
@media (scripting: none) { .folds button { display: none; } }
mark { border-radius: 2px; color: inherit; }
.added mark { background: var(--added-word); } .removed mark { background: var(--removed-word); }

:focus-visible { outline: 2px solid var(--link); outline-offset: 2px; }
form { margin: 0 0 .75rem; }
button, .button, select, textarea { min-height: 2.75rem; padding: .55rem 1rem; border: 1px solid var(--soft); border-radius: 8px; background: var(--card); color: var(--ink); font: inherit; }
button, .button { display: inline-block; font-weight: 600; text-align: center; text-decoration: none; cursor: pointer; }
.primary { padding-inline: 1.75rem; border-color: var(--link); background: var(--link); color: var(--card); }
.danger { border-color: var(--bad); color: var(--bad); }
.plain { min-width: 44px; padding: 0; border: 0; background: none; color: var(--link); font-weight: 400; text-decoration: underline; text-underline-offset: 2px; }
label { display: block; margin-bottom: .25rem; color: var(--soft); }
textarea { display: block; width: 100%; margin-bottom: .6rem; font-size: 1rem; resize: vertical; }
.problem { margin: .5rem 0 0; color: var(--bad); }
:is(.problem, #news):empty { margin: 0; }
#news.warning { position: fixed; z-index: 1; inset: auto .75rem .75rem; margin: 0; }
.unseen { position: absolute; clip-path: inset(50%); }
#decide { scroll-margin-top: 1rem; }
#decide details { border-top: 1px solid var(--line); }
#decide details > :last-child:not(summary) { margin-bottom: .75rem; }
#decide summary { padding: .65rem 0; }
#decide details:last-of-type { margin-bottom: .5rem; border-bottom: 1px solid var(--line); }
.verdict { margin-bottom: .75rem; padding: .65rem .85rem; border-left: 3px solid var(--tone); border-radius: 4px; background: color-mix(in srgb, var(--tone) 8%, transparent); }
.verdict > :last-child { margin-bottom: 0; }
.outdated { margin-top: .75rem; }
.outdated b { display: block; margin-bottom: .5rem; }
#decide:has(.outdated) h2::after { content: " · out of date"; color: var(--wait); }
button:disabled { opacity: .45; cursor: default; }
.new-device { display: inline-block; padding: .65rem 0; }
form:has(.problem:not(:empty)) ~ p > .new-device { width: 100%; border: 1px solid; border-radius: 8px; font-weight: 600; text-align: center; text-decoration: none; }
.passkey h2 { color: var(--ink); font-size: 1.05rem; letter-spacing: 0; text-transform: none; }
.passkey summary { padding: .65rem 0; }
.passkey input { display: block; width: 100%; min-height: 2.75rem; margin-bottom: .6rem; padding: .55rem 1rem; border: 1px solid var(--soft); border-radius: 8px; background: var(--card); color: inherit; font: 1rem system-ui, sans-serif; }
.passkey .button { width: 100%; }
.narrow { max-width: 44rem; }

.filter { display: flex; flex-wrap: wrap; gap: .5rem .75rem; align-items: end; margin-bottom: 1.25rem; }
.filter div { min-width: 0; max-width: 100%; }
.filter :is(select, input) { width: 100%; min-height: 2.75rem; padding-inline: .5rem; border: 1px solid var(--soft); border-radius: 8px; background: var(--card); color: var(--ink); font: inherit; font-size: 1rem; }
.filter .search { flex: 1 1 20rem; }
.units + p { margin-top: .5rem; }
figure summary { padding: .65rem 0; }
.units { margin: 0; padding: 0; list-style: none; }
.units li { position: relative; display: grid; grid-template-columns: minmax(0, 1fr) auto; gap: 0 .75rem; align-items: start; padding: .6rem 0; border-top: 1px solid var(--line); }
.units li:first-child { padding-top: 0; border: 0; }
.units a { font-weight: 600; }
.units small { grid-column: 1 / -1; }
figure { margin: 0 0 1rem; }
svg { display: block; width: 100%; max-height: 7rem; margin-top: .4rem; }
rect { fill: var(--tone); }
line { stroke: var(--bad); stroke-dasharray: 4 3; }
.axis { display: flex; justify-content: space-between; }
.tally { width: 100%; font-size: .85rem; font-variant-numeric: tabular-nums; }
.tally :is(th, td) { padding: .3rem 0 .3rem .4rem; text-align: right; }
.tally tr + tr { border-top: 1px solid var(--line); }
.tally th[scope=col] { color: var(--soft); font-weight: 400; white-space: nowrap; }
.tally th:first-child { padding-left: 0; text-align: left; }

@media (max-width: 56rem) {
  body { padding-inline: .75rem; }
  .columns { grid-template-columns: minmax(0, 1fr); }
  .who { order: 1; flex-basis: 100%; text-align: right; }
  .filter div { flex: 1 1 5rem; }
  .facts { column-gap: 1.5rem; }
  section { padding: .85rem; }
  .diff td:first-child { display: none; }
  .diff td:nth-child(2) { width: 4.6ch; }
  #decide :is(button, .button) { width: 100%; }
  .units li { display: flex; flex-wrap: wrap; gap: .25rem .5rem; align-items: baseline; }
  .units a { flex-basis: 100%; }
  .units a::after { content: ""; position: absolute; inset: 0; }
  pre { white-space: pre-wrap; }
}
`;
