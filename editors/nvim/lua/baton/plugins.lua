-- Puts Baton inside the user's other agents, or takes it out, once they have seen what that changes.
local ask = require("baton.ask")
local chat = require("baton.chat")
local dialog = require("baton.dialog")
local server = require("baton.server")
local styled = require("baton.styled")

local M = {}

local STATES = { absent = "not installed", installed = "installed", outdated = "installed, but out of date" }

---@param plugin baton.Plugin
---@return string
function M.describe(plugin)
	return ("%s: Baton is %s"):format(plugin.title, STATES[plugin.state])
end

---@param plugins baton.Plugin[]
---@return baton.Plugin[] plugins Those whose agent is on this machine, or still has Baton in its settings.
function M.relevant(plugins)
	return vim.tbl_filter(function(plugin)
		return plugin.found or plugin.state ~= "absent"
	end, plugins)
end

---@param changes {title: string, lines: string[], error?: string}[]
---@return baton.Line[]
local function report(changes)
	local lines = {}
	for _, change in ipairs(changes) do
		styled.add(lines, change.title, "BatonTitle")
		styled.add(lines, change.lines, nil, { "  " })
		styled.add(lines, change.error, "BatonError", { "  " })
	end
	return lines
end

---@param verb "install"|"uninstall"
---@param text string The names of agents. If there is none, the user picks one.
function M.change(verb, text)
	local agents = vim.split(text, "%s+", { trimempty = true })
	local title = verb == "install" and "Install Baton in" or "Uninstall Baton from"
	if #agents == 0 then
		agents[1] = ask.select(M.relevant(server.call("baton/plugins/list").plugins), {
			prompt = title .. " which agent?",
			none = "No agent that Baton can be installed in is on PATH.",
			describe = M.describe,
		}).agent
	end
	local method = "baton/plugins/" .. verb
	local planned = server.call(method, { agents = agents, dryRun = true }).changes
	local box = dialog.open(title)
	dialog.fill(box, report(planned), styled.hints({ "y", verb }, { "q", "cancel" }))
	dialog.on_yes(box, function()
		for _, change in ipairs(server.call(method, { agents = agents }).changes) do
			if change.error and change.error ~= "" then
				chat.say(("%s: %s"):format(change.title, change.error), "error")
			else
				chat.say(("Baton is %sed. Restart %s if it is running."):format(verb, change.title))
			end
		end
	end)
end

return M
