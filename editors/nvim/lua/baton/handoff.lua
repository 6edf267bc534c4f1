-- Handing off and compacting a session, and going on from a handoff document.
local ask = require("baton.ask")
local chat = require("baton.chat")
local clipboard = require("baton.clipboard")
local documents = require("baton.documents")
local server = require("baton.server")
local session = require("baton.session")
local sessions = require("baton.sessions")
local state = require("baton.state")
local transcript = require("baton.transcript")
local windows = require("baton.windows")

local M = {}

local COPY = { agent = "copy", title = "Copy the prompt" }

---Runs one of the server's commands, and shows its result.
---@param command string
---@param argument table
function M.execute(command, argument)
	local on_the_side = argument.readOnly or (argument.session and argument.session ~= state.id)
	local send = on_the_side and server.try_side_job or server.try
	local result, failure = send("workspace/executeCommand", { command = command, arguments = { argument } })
	if failure then
		chat.fail(failure)
	end
	if result.status == "discarded" or (command == "baton.accept" and result.status == "done") then
		documents.close(argument.uri)
	end
	session.show_result(result)
end

---@param options table The argument of `baton.handoff`. With `pick`, the user chooses a session, which is only read.
function M.hand_off(options)
	if options.pick or transcript.is_empty() then
		options.pick, options.readOnly = nil, true
		options.session = sessions.choose("Hand off which session?")
		options.focus = ask.text(options.focus, { prompt = "Focus (optional): " })
	end
	chat.open(true) -- It shows the progress, and takes Esc.
	M.execute("baton.handoff", vim.tbl_extend("keep", options, { session = session.ensure() }))
end

---@param options table The argument of `baton.compact`.
function M.compact(options)
	chat.open(true)
	M.execute("baton.compact", vim.tbl_extend("keep", options, { session = session.ensure() }))
end

---Goes on from a handoff in an installed agent's own interface, or copies the prompt that would start one.
---@param uri string
---@param name? string An agent, or "copy". By default the user picks.
function M.launch(uri, name)
	local launch = server.call("baton/launch", { uri = uri })
	local choices = vim.list_extend(launch.agents, { COPY })
	local choice = vim.iter(choices):find(function(each)
		return each.agent == name
	end) or ask.select(choices, {
		prompt = "Go on from this handoff where?",
		describe = function(each)
			return each == COPY and each.title or each.title .. ", in a terminal"
		end,
	})
	if choice == COPY then
		chat.say(("The prompt is in %s."):format(clipboard.copy(launch.prompt)))
	else
		local problem = windows.terminal(choice.command, launch.folder)
		if problem then
			chat.fail(problem)
		end
	end
end

return M
