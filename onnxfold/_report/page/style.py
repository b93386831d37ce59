"""The page's style sheet."""

STYLE = """
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --ink: #1c2330; --soft: #5b6577;
  --line: #e4e7ec; --well: #f0f2f5; --good: #17754a; --bad: #c4302b; --unsure: #946200 }
@media (prefers-color-scheme: dark) { :root { --page: #12151b; --card: #1b2029; --ink: #e6e9ef;
  --soft: #9aa4b5; --line: #2c3340; --well: #242a35; --good: #5fd39a; --bad: #ff8079;
  --unsure: #e8bb55 } }
* { box-sizing: border-box }
body { margin: 0 auto; max-width: 1100px; padding: 20px; background: var(--page);
  color: var(--ink); font: 14px/1.45 system-ui, sans-serif; overflow-wrap: anywhere }
h1 { font-size: 22px; margin: 0 0 12px }
h1 small, .soft, .legend, .count, .axis, summary, th { color: var(--soft); font-weight: 400 }
h1 small { font-size: 13px }
h2 { font-size: 16px; margin: 0 0 6px }
p, ul { margin: 6px 0 }
ul { padding-left: 20px }
section, .tile { background: var(--card); border: 1px solid var(--line); border-radius: 8px;
  padding: 12px 16px }
section { margin-top: 12px }
.tiles { display: grid; grid-template-columns: repeat(auto-fit, minmax(170px, 1fr)); gap: 12px }
.tile b { display: block; font-size: 18px }
.good { color: var(--good) } .bad { color: var(--bad) } .unsure { color: var(--unsure) }
code, pre { font: 12.5px ui-monospace, monospace }
pre { background: var(--well); border-radius: 6px; margin: 6px 0; padding: 8px 10px;
  white-space: pre-wrap }
table { border-collapse: collapse; width: 100% }
th, td { padding: 6px 14px 6px 0; text-align: left; vertical-align: top }
td { border-top: 1px solid var(--line) }
th, td:first-child { overflow-wrap: normal }
.regions table { table-layout: fixed }
.regions th:nth-child(1) { width: 28px } .regions th:nth-child(2) { width: 30% }
.regions th:nth-child(4) { width: 17% } .regions th:nth-child(5) { width: 22% }
summary { cursor: pointer; margin-top: 6px }
.legend { display: flex; flex-wrap: wrap; gap: 0 16px; font-size: 13px }
.legend i { display: inline-block; width: 10px; height: 10px; margin-right: 5px }
.name { overflow: hidden; text-overflow: ellipsis; white-space: nowrap }
.count { font-variant-numeric: tabular-nums; text-align: right; white-space: nowrap }
.count b { color: var(--ink) }
.ops { columns: 2 380px; column-gap: 36px }
.op, .lane { display: grid; align-items: center; gap: 10px; padding: 2px 0; break-inside: avoid }
.op { grid-template-columns: 140px 1fr 110px }
.bars i { display: block; height: 7px; margin: 1px 0 }
.lane { grid-template-columns: minmax(90px, 34%) 1fr 100px }
.track { position: relative; height: 16px; background: var(--well) }
.track i { position: absolute; top: 0; height: 100% }
.axis { display: flex; justify-content: space-between; font-size: 12px }
i.before { background: #b3bac6 } i.after { background: #2f6fde } i.static { background: #8793a6 }
i.pin-yes { background: #2f6fde } i.pin-maybe { background: #17a2a8 }
i.pin-no { background: #8a55d6 } i.blocker { background: #dd3b35 } i.warning { background: #e0a21b }
"""
