-- Connects the server's messages and the chat's keys to the modules that handle them, so that `baton.server` and
-- `baton.chat` need not know those. Each entry point loads it.
local approval = require("baton.approval")
local buffers = require("baton.buffers")
local chat = require("baton.chat")
local documents = require("baton.documents")
local gesture = require("baton.gesture")
local handoff = require("baton.handoff")
local inquiry = require("baton.inquiry")
local keys = require("baton.keys")
local server = require("baton.server")
local session = require("baton.session")
local status = require("baton.status")
local task = require("baton.task")

local MESSAGE_LEVELS = { "error", "warning" }

---@param params lsp.ShowMessageParams
local function show_message(params)
	chat.say(params.message, MESSAGE_LEVELS[params.type])
end

---@param lens lsp.Command
local function run_lens(lens)
	local argument = lens.arguments[1] --[[@as {uri: string}]]
	if lens.command == "baton.continueElsewhere" then
		task.run(handoff.launch, argument.uri)
	else
		task.run(handoff.execute, lens.command, argument)
	end
end

local lens_commands = {}
for command in pairs(documents.LENSES) do
	lens_commands[command] = run_lens
end

server.listen({
	requests = {
		["baton/session/requestPermission"] = approval.ask,
		["baton/session/ask"] = inquiry.ask,
		["baton/editor/read"] = buffers.read,
		["baton/editor/save"] = buffers.save,
		["baton/editor/revert"] = buffers.revert,
		["baton/editor/diagnostics"] = buffers.diagnostics,
		["workspace/applyEdit"] = buffers.apply_edit,
		["workspace/codeLens/refresh"] = documents.attach_all,
		["window/showDocument"] = documents.show,
	},
	notifications = {
		["baton/session/update"] = session.on_update,
		["window/showMessage"] = show_message,
		["$/progress"] = status.on_progress,
	},
	commands = lens_commands,
	-- This cannot wait: Neovim stops syncing, for good, a buffer that is edited while it has no client.
	on_start = documents.attach_all,
	on_connect = session.on_connect,
	on_disconnect = session.on_disconnect,
})

chat.map_keys = { baton = keys.map_conversation, batonprompt = keys.map_prompt }

gesture.watch()

buffers.watch_saves(function(uri)
	server.notify("baton/editor/saved", { uri = uri })
end)
