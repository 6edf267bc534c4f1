-- :checkhealth baton
local config = require("baton.config")

local health = vim.health
local M = {}

local function output(program, argument)
  local result = vim.system({ program, argument }, { text = true }):wait(30000)
  return result.code == 0, vim.trim((result.stdout or "") .. (result.stderr or ""))
end

function M.check()
  health.start("Baton")
  local options, mistakes = config.get()
  vim.tbl_map(health.error, mistakes)
  local program, problem = config.program()
  if not program then return health.error(problem) end
  local runs, version = output(program, "--version")
  if not runs then return health.error(("%s fails: %s"):format(program, version), "Install Baton again") end
  health.ok(("%s (%s)"):format(version, program))
  health.info(("The server's errors go to %s/lsp.log"):format(vim.fn.stdpath("log")))
  health.start("Settings and model")
  if next(options.settings) then return health.info("Some settings come from Neovim: check them with :Baton doctor") end
  local well, report = output(program, "doctor")
  return (well and health.info or health.warn)(report)
end

return M
