"""The page's style sheet."""

_LIGHT = """--paper:#fff;--panel:#f5f6f8;--ink:#1c2128;--faint:#59636e;--rule:#d8dde3;
--c0:#0b62b8;--c1:#b34d00;--c2:#187436;--c3:#8a3fb8;--c4:#c0243f;--c5:#00757f;--c6:#7a6400;
--c7:#4a5361"""
_DARK = """--paper:#14171c;--panel:#1e232a;--ink:#e4e8ed;--faint:#9ba5b1;--rule:#363d47;
--c0:#6cb4ff;--c1:#ffa657;--c2:#6fd388;--c3:#d2a3ff;--c4:#ff8a9b;--c5:#4fd0d9;--c6:#dcca5a;
--c7:#b9c2ce"""

STYLE = (
    f":root{{color-scheme:light dark;{_LIGHT}}}\n"
    f"@media screen and (prefers-color-scheme:dark){{:root{{{_DARK}}}}}\n"
    + "".join(f".c{n}{{fill:var(--c{n})}}" for n in range(8))
    + """
*{box-sizing:border-box}
body{max-width:1100px;margin:0 auto;padding:24px 20px 64px;background:var(--paper);
color:var(--ink);font:16px/1.5 system-ui,sans-serif;text-size-adjust:100%}
h1{margin:0;font-size:1.8em}
h2{margin:2.2em 0 .3em;font-size:1.3em}
p{max-width:48em;margin:.4em 0 1em}
a{color:var(--c0)}
bdi{overflow-wrap:anywhere}
nav{display:flex;flex-wrap:wrap;gap:2px 20px;font-size:.9em}
.id,.note,th,dt,figcaption{color:var(--faint);font-size:.85em;font-weight:400}
.tiles{display:grid;grid-template-columns:repeat(auto-fit,minmax(150px,1fr));gap:12px;margin:20px 0}
.tiles div{display:flex;flex-direction:column-reverse;justify-content:flex-end;padding:12px 16px;
border-radius:8px;background:var(--panel)}
dd{margin:0}
.tiles dd{font-size:1.8em;font-weight:600}
.warning{max-width:none;padding:12px 16px;border:2px solid var(--c4);border-radius:8px}
.scroll{overflow-x:auto}
table{width:100%;border-collapse:collapse;font-size:.92em;font-variant-numeric:tabular-nums}
th,td{padding:5px 10px;border-bottom:1px solid var(--rule);text-align:right;vertical-align:top}
th{vertical-align:bottom}
tr>:first-child,#metrics tr>:last-child,#pairs tr>:nth-child(2){text-align:left}
#metrics td:nth-child(2),.marked{font-weight:600}
#bands td{white-space:nowrap}
.marked{background:var(--panel)}
.beside{display:grid;grid-template-columns:1fr 1fr;gap:12px 40px;align-items:center}
figure{margin:0}
.chart>svg{display:block;width:100%;max-width:520px;margin:auto}
.chart text{fill:var(--faint);font-size:12px;text-anchor:middle}
.chart .strong{fill:var(--ink)}
figcaption{display:flex;flex-wrap:wrap;justify-content:center;gap:0 20px}
figcaption svg{width:26px;margin-right:6px}
polyline{fill:none;stroke-width:2;stroke-linejoin:round}
circle{fill:var(--c0);stroke:var(--paper)}
.grid{stroke:var(--rule);stroke-width:1}
.guide{stroke:var(--faint);stroke-width:1;stroke-dasharray:4 3}
.precision{stroke:var(--c1);stroke-dasharray:7 3}
.recall{stroke:var(--c2);stroke-dasharray:2 2}
.f1{stroke:var(--c0)}
.bar{width:100px;margin-left:10px;fill:var(--rule)}
.bar rect+rect{fill:var(--c0)}
#worst{padding:0;list-style:none}
#worst>li{display:grid;grid-template-columns:2fr 3fr;gap:4px 28px;padding:12px 0;
border-top:1px solid var(--rule)}
#worst p{margin:0;overflow-wrap:anywhere}
#worst dl{display:grid;grid-template-columns:auto 1fr;gap:4px 10px;margin:0;align-items:baseline;
align-content:start}
#worst dd{display:flex;flex-wrap:wrap;gap:4px;font-size:.9em}
.tag{padding:0 7px;border:1px solid var(--rule);border-radius:5px;background:var(--panel)}
td,.tag,#worst p{overflow:hidden}
.right{border-color:var(--c2)}
.right::before{content:"✓ ";color:var(--c2)}
.wrong::before{content:"✗ ";color:var(--c4)}
.hint{display:none}
.map{padding:12px;border:1px solid var(--rule);border-radius:8px}
#labels{display:block;max-width:100%;margin:auto}
#labels text{font-family:Arial,Helvetica,sans-serif;text-anchor:middle;unicode-bidi:plaintext}
@media screen and (max-width:760px){
body{padding:16px 12px 40px}
table{font-size:.8em}
th,td{padding:5px 4px}
.beside,#worst>li{grid-template-columns:minmax(0,1fr)}
.bar{display:none}
#labels.wide{max-width:none}
.hint{display:block}
}
@media print{
body{padding:0;font-size:12px}
nav{display:none}
h2,h2+p{break-after:avoid}
p,tr,li,.beside,#map{break-inside:avoid}
.scroll{overflow:visible}
.bar{width:60px}
#labels{max-height:210mm}
}
"""
)
