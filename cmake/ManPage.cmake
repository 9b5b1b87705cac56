# Script mode: writes OUTPUT, the manual page, from INPUT, which is docs/cli.md. It knows the
# Markdown that this page uses: headings, paragraphs, code blocks, and tables of two columns.
cmake_minimum_required(VERSION 3.18)
file(READ ${INPUT} text)

function(replace pattern replacement)
  string(REGEX REPLACE "${pattern}" "${replacement}" text "${text}")
  set(text "${text}" PARENT_SCOPE)
endfunction()

string(REPLACE "\\|" "<bar>" text "${text}")
string(REPLACE "\\" "\\e" text "${text}")
string(REPLACE "\n." "\n\\&." text "${text}")
replace("^# [^\n]*\n" ".SH DESCRIPTION\n")
replace("\n<!--[^\n]*-->\n" "")
replace("\n\\|[^\n]*\n\\|---[^\n]*" "")
replace("\n\n```[^\n]*" "\n.PP\n.EX")
replace("\n```" "\n.EE")
replace("\n## ([^\n]*)\n" "\n.SH \\1\n")
replace("\n\\| ([^|\n]*) \\| ([^\n]*) \\|" "\n.TP\n\\1\n\\2")
replace("\\[([^]\n]*)\\]\\([^)\n]*\\)" "\\1")
replace("`([^`]*)`" "\\\\fB\\1\\\\fR")
replace("\n\n+\\." "\n.")
replace("\n\n+" "\n.PP\n")
replace("(\\.SH [^\n]*\n)\\.PP\n" "\\1")
string(REPLACE "-" "\\-" text "${text}")
string(REPLACE "<bar>" "|" text "${text}")

file(
  WRITE ${OUTPUT}
  ".TH WICK 1 \"\" \"Wick ${VERSION}\"\n"
  ".SH NAME\nwick \\- run, inspect and time programs that PyTorch exported\n"
  ".SH SYNOPSIS\n.B wick\nCOMMAND PROGRAM [INPUT...] [OPTION...]\n"
  ".br\n.B wick opcheck\n[PATTERN...] [OPTION...]\n"
  "${text}")
