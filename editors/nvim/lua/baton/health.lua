-- :checkhealth baton
require("baton.wiring")

local config = require("baton.config")
local plugins = require("baton.plugins")
local server = require("baton.server")
local styled = require("baton.styled")
local task = require("baton.task")

local health = vim.health
local M = {}

local TIMEOUT_MS = 30000

---@param command string[]
---@return boolean succeeded
---@return string output
local function run(command)
	local result = vim.system(command, { text = true }):wait(TIMEOUT_MS)
	return result.code == 0, vim.trim((result.stdout or "") .. (result.stderr or ""))
end

---A health check cannot yield, so this blocks.
---@param method string
---@return table? result It is nil after a failure, which has been reported.
local function request(method)
	local result, failure
	task.run(function()
		result, failure = server.try(method)
	end)
	vim.wait(TIMEOUT_MS, function()
		return (result or failure) ~= nil
	end)
	if not result then
		health.error(failure and failure.message or "The server does not answer")
	end
	return result
end

---@return string? program It is nil if there is none that works.
local function check_program()
	local program, problem = config.program()
	if not program then
		health.error(problem)
		return nil
	end
	local runs, version = run({ program, "--version" })
	if not runs then
		health.error(("%s fails: %s"):format(program, version), "Install Baton again")
		return nil
	end
	health.ok(("%s (%s)"):format(version, program))
	health.info(("The server's errors go to %s/lsp.log"):format(vim.fn.stdpath("log")))
	return program
end

local function check_agents()
	local found = request("baton/session/agents")
	for _, agent in ipairs(found and found.agents or {}) do
		local report = agent.ready and health.ok or health.info
		report(styled.dotted(agent.title, agent.detail, not agent.ready and agent.install))
	end
end

local function check_plugins()
	local found = request("baton/plugins/list")
	local relevant = found and plugins.relevant(found.plugins) or {}
	if found and #relevant == 0 then
		health.info("No agent that Baton can be installed in is on PATH")
	end
	for _, plugin in ipairs(relevant) do
		local text, advice = plugins.describe(plugin), ("Run `:Baton install %s`"):format(plugin.agent)
		if plugin.state == "installed" then
			health.ok(text)
		elseif plugin.state == "outdated" then
			health.warn(text, advice)
		else
			health.info(("%s. %s"):format(text, advice))
		end
	end
end

---@param program string
---@param options baton.Options
local function check_settings(program, options)
	if next(options.settings) then
		health.info("Some settings come from Neovim: check them with :Baton doctor")
		return
	end
	local well, text = run({ program, "doctor" })
	local report = well and health.info or health.warn
	report(text)
end

function M.check()
	health.start("Baton")
	local options, mistakes = config.get()
	for _, mistake in ipairs(mistakes) do
		health.error(mistake)
	end
	local program = check_program()
	if program then
		health.start("Who can answer in the chat")
		check_agents()
		health.start("Baton inside other agents")
		check_plugins()
		health.start("Settings and model")
		check_settings(program, options)
	end
end

return M
