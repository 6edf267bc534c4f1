-- Who answers: the agent, its model and its mode, and what it may do unasked.
local ask = require("baton.ask")
local chat = require("baton.chat")
local clipboard = require("baton.clipboard")
local server = require("baton.server")
local session = require("baton.session")
local styled = require("baton.styled")
local task = require("baton.task")
local windows = require("baton.windows")

local api = vim.api
local M = {}

local OWN_LOOP = "baton"

---@param choice {title: string, detail: string, current: boolean}
---@return string
local function describe(choice)
	return styled.dotted(choice.title, choice.detail, choice.current and "in use")
end

---Opens config.toml. Each time it is saved, the server reads it again.
---@param after_save? function It runs as a task, after the next save only.
function M.edit_settings(after_save)
	windows.leave_insert_mode()
	api.nvim_create_autocmd("BufWritePost", {
		group = api.nvim_create_augroup("baton.settings", {}),
		buffer = vim.uri_to_bufnr(server.call("baton/settings/open").uri),
		callback = function()
			server.send_settings()
			if after_save then
				task.run(after_save)
				after_save = nil
			end
		end,
	})
end

---The session then leaves any model or agent that it had chosen, for the one that the settings name.
---@param asked? {keyOnly: boolean} After a key was refused, the session stays as it is.
function M.set_up_model(asked)
	if asked and asked.keyOnly then
		M.edit_settings()
		return chat.say("Set apiKey, save the file, and :Baton retry. A key in a variable is read as Neovim starts.")
	end
	M.edit_settings(function()
		session.call("setModel", { model = "" })
	end)
	chat.say("Name a model under [model], and save the file.")
end

---@param agent baton.Agent
local function offer_to_install(agent)
	if agent.install == "" then
		chat.fail(styled.dotted(agent.title .. " is not ready", agent.detail), "warning")
	end
	local copy, run = "Copy the command", "Run it in a terminal"
	local prompt = ("%s needs: %s"):format(agent.title, agent.install)
	if ask.select({ copy, run }, { prompt = prompt }) == copy then
		chat.say(("Copied to %s: %s\nRun it, then :Baton agent"):format(clipboard.copy(agent.install), agent.install))
	else
		chat.say("When the installation has ended, run :Baton agent")
		local problem = windows.terminal(agent.install)
		if problem then
			chat.fail(problem)
		end
	end
end

---@param name? string If it is empty, the user picks.
---@param prompt string
---@return baton.Agent
local function find_agent(name, prompt)
	local all = session.call("agents").agents
	if not name or name == "" then
		return ask.select(all, { prompt = prompt, describe = describe })
	end
	for _, agent in ipairs(all) do
		if agent.name == name then
			return agent
		end
	end
	return chat.fail(("There is no agent %s. :Baton agent lists them."):format(name))
end

---@param name? string
function M.choose(name)
	local agent = find_agent(name, "Go on with which agent?")
	if agent.ready then
		chat.open()
		session.call("setAgent", { agent = agent.name })
		chat.start_typing()
	elseif agent.name == OWN_LOOP then
		M.set_up_model()
	else
		offer_to_install(agent)
	end
end

---Opens what that agent would be sent.
---@param name? string
function M.preview(name)
	local agent = find_agent(name, "Preview the change to which agent?")
	chat.open()
	session.call("previewAgent", { agent = agent.name })
	chat.say("Nothing has been sent yet.", "info", { { label = "Go on with " .. agent.title, agent = agent.name } })
end

---@param name? string
function M.choose_model(name)
	if not name or name == "" then
		name = ask.select(session.call("models").models, {
			prompt = "Use which model?",
			none = "There is no model to choose from. Add one with :Baton setup",
			describe = describe,
		}).name
	end
	session.call("setModel", { model = name })
end

---@param name? string
function M.choose_mode(name)
	if not name or name == "" then
		name = ask.select(session.call("modes").modes, {
			prompt = "Use which mode?",
			none = "This agent has no modes.",
			describe = describe,
		}).name
	end
	session.tell("setMode", { mode = name })
end

function M.revoke_grant()
	local grant = ask.select(session.call("grants").grants, {
		prompt = "Always allowed in this session. Revoke which?",
		none = 'No "always" answer is in force in this session.',
		describe = function(each)
			return each.label
		end,
	})
	session.tell("revoke", { entry = grant.entry })
end

return M
