@echo off
rem Sets Lorewright up if needed, then runs `lorewright ARGS`. With no arguments it starts the service.
rem Any recent Python can run launch.py, which then chooses one that has wheels for every dependency.
setlocal
set "LAUNCHER="
for %%P in ("python" "py -3") do (
    %%~P -c "import sys; sys.exit(sys.version_info < (3, 11))" >nul 2>&1 && set "LAUNCHER=%%~P"
)
if not defined LAUNCHER (
    echo Error: Lorewright needs Python 3.11 to 3.14. Get it from https://www.python.org/downloads/
    pause
    exit /b 1
)
if not "%~1"=="" goto command
rem Started by a double click, the window would close before an error could be read.
%LAUNCHER% "%~dp0scripts\launch.py" run cli up --welcome || pause
exit /b

:command
%LAUNCHER% "%~dp0scripts\launch.py" run cli %*
exit /b
