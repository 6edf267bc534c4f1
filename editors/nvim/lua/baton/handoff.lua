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
local NO_AGENT = "No agent that Baton can start, such as Claude Code or Codex, is on PATH."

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
	if options.task then -- The text after the flags is then the side task's goal.
		options.task, options.focus, options.readOnly = ask.text(options.focus, { prompt = "Side task: " }), nil, true
	end
	if options.pick or transcript.is_empty() then
		options.pick, options.readOnly = nil, true
		options.session = sessions.choose("Hand off which session?")
		options.focus = not options.task and ask.text(options.focus, { prompt = "Focus (optional): " }) or nil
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
		prompt = #choices > 1 and "Go on from this handoff where?" or NO_AGENT,
		describe = function(each)
			return each == COPY and each.title or each.title .. ", " .. each.detail
		end,
	})
	if choice ~= COPY and choice.command[1] then
		local problem = windows.terminal(choice.command, choice.folder)
		return problem and chat.fail(problem)
	end
	local where = choice == COPY and "" or (" Paste it into the window of %s."):format(choice.title)
	chat.say(("The prompt is in %s.%s"):format(clipboard.copy(choice.prompt or launch.prompt), where))
end

return M
