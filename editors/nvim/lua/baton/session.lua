-- The session on show: opening it, and applying the server's updates.
local approval = require("baton.approval")
local ask = require("baton.ask")
local buffers = require("baton.buffers")
local chat = require("baton.chat")
local input = require("baton.input")
local server = require("baton.server")
local state = require("baton.state")
local status = require("baton.status")
local task = require("baton.task")
local transcript = require("baton.transcript")

local M = {}

local LOCKED = -32001

local workspace ---@type string?
local views_under_way = 0
local awaiting_view = {} ---@type function[]

---With nobody to answer yet, the welcome offers the user's agents and a model. It also says if the agent is gone.
local function offer_first_choices()
	local id = state.id
	local found = server.try("baton/session/agents", { session = id })
	if state.id ~= id or not transcript.is_empty() then
		return
	end
	local actions = {}
	for _, agent in ipairs(found and found.agents or {}) do
		if agent.title == state.session.agent and not agent.ready then
			local choose = { label = "Choose who answers", screen = "chooseAgent" }
			chat.say(("%s cannot answer now. %s."):format(agent.title, agent.detail), "warning", { choose })
		end
		if agent.found then
			table.insert(actions, { label = agent.title .. ", with its own login", agent = agent.name })
		end
	end
	if not state.nobody_answers() then
		return
	elseif #actions == 0 then
		table.insert(actions, { label = "An agent, such as Claude Code or Codex", screen = "chooseAgent" })
	end
	table.insert(actions, { label = "A model, by API key or on a local server", screen = "setUpModel" })
	transcript.apply({ sessionUpdate = "welcome", actions = actions })
	if #state.offers == 0 then
		chat.offer(actions)
	end
end

---Applies an update, whether it has just arrived or is part of a view.
---@param update table
local function apply(update)
	local kind = update.sessionUpdate
	if kind == "state_update" then
		local starts_work = state.session.state == "idle" and update.state ~= "idle"
		local had_nobody = state.nobody_answers()
		state.session = update
		if starts_work or (had_nobody and not state.nobody_answers()) then
			state.offers = {}
		end
		chat.refresh()
	elseif kind == "usage_update" then
		state.usage = update
		chat.refresh()
	elseif kind == "rewind" then
		state.rewind = update.entry
		transcript.refresh()
	elseif update.actions then
		chat.offer(update.actions)
	end
	transcript.apply(update)
end

---@param view? baton.View Without one, no session is on show.
local function show(view)
	view = view or { updates = {} }
	if view.session ~= state.id then
		approval.withdraw()
		input.forget_restored()
	end
	state.id, state.before = view.session, view.before
	state.session, state.offers, state.usage, state.rewind = {}, {}, nil, nil
	transcript.clear()
	for _, update in ipairs(view.updates) do
		apply(update)
	end
	chat.refresh()
	transcript.draw()
	status.emit("Session")
	if (state.nobody_answers() or (state.session.agent or "") ~= "") and transcript.is_empty() then
		task.run(offer_first_choices)
	end
end

---Shows the view that a request returns.
---@param send baton.Send
---@param method string
---@param params table
---@return baton.Failure?
local function request_view(send, method, params)
	views_under_way = views_under_way + 1
	local view, failure = send(method, params)
	views_under_way = views_under_way - 1
	task.wake(awaiting_view)
	if view then
		show(view)
	end
	return failure
end

---Waits for any view under way, since what the user asks for now is meant for that session.
function M.wait_for_view()
	while views_under_way > 0 do
		task.wait_in(awaiting_view)
	end
end

---@return table params Those that load the session on show again.
local function same_session()
	return { session = state.id, mode = state.session.readOnly and "read" or "write" }
end

---What an update sets off when it arrives, beyond being shown.
---@type table<string, fun(update: table)>
local EFFECTS = { withdrawn = input.restore, changed_files = buffers.reload_all, rewind = buffers.reload_all }

function EFFECTS.notice(update)
	if not chat.window() then
		chat.notify(update.text, update.level)
	end
end

function EFFECTS.tool_call_update(update)
	if update.status ~= "in_progress" then
		buffers.reload_all()
	end
end

function EFFECTS.compaction(update)
	status.emit("Compaction", update)
end

function EFFECTS.turn_end(update)
	status.emit("TurnEnd", update)
end

function EFFECTS.reload()
	buffers.reload_all()
	local failure = request_view(server.try, "baton/session/load", same_session())
	if failure then
		chat.fail(failure)
	end
end

---@param params {sessionId: string, update: table}
function M.on_update(params)
	if params.sessionId ~= state.id then
		return
	end
	local update = params.update
	approval.on_update(update)
	apply(update)
	if EFFECTS[update.sessionUpdate] then
		EFFECTS[update.sessionUpdate](update)
	end
end

---Goes to another session, and lets other windows have the one that was on show.
---@param method string
---@param params table
---@return string? locked Why it did not, if another process writes that session.
local function switch(method, params)
	if params.session ~= state.id and (state.is_busy() or state.is_paused()) then
		ask.confirm("This session is still working.", "Stop it and leave")
	end
	local old = state.id
	chat.open()
	local failure = request_view(params.session and server.try_side_job or server.try, method, params)
	if failure then
		return failure.code == LOCKED and failure.message or chat.fail(failure)
	end
	if old and old ~= state.id then
		server.try("baton/session/close", { session = old })
	end
end

function M.create()
	switch("baton/session/new", {})
end

---@param session string A Baton session's id, or the path of any agent's log.
function M.load(session)
	local locked = switch("baton/session/load", { session = session })
	if locked then
		local choices = { fork = "Go on in a copy", read = "Open it read-only" }
		local mode = ask.select({ "fork", "read" }, {
			prompt = locked,
			describe = function(each)
				return choices[each]
			end,
		})
		switch("baton/session/load", { session = session, mode = mode })
	end
end

---Puts a new session on show, in place of one that no longer exists.
function M.replace()
	show(server.call("baton/session/new"))
end

---The id of the session on show, or else of a new one.
---@return string? id
---@return baton.Failure?
function M.try_ensure()
	if not server.connect() then
		return nil, {}
	end
	M.wait_for_view()
	local failure = not state.id and request_view(server.try, "baton/session/new", {}) or nil
	return state.id, failure
end

---@return string id
function M.ensure()
	local id, failure = M.try_ensure()
	return id or chat.fail(failure)
end

---A request about the session on show.
---@param name string Its method, without `baton/session/`.
---@param params? table
---@return any result
function M.call(name, params)
	return server.call("baton/session/" .. name, vim.tbl_extend("keep", params or {}, { session = M.ensure() }))
end

---Like `call`, and shows the result's message.
---@param name string
---@param params? table
function M.tell(name, params)
	chat.say(M.call(name, params).message)
end

---Shows what a command returned, in the session that it names.
---@param result baton.Result
function M.show_result(result)
	M.wait_for_view()
	if result.session and result.session ~= state.id then
		M.load(result.session)
	end
	chat.say(result.message .. (result.status == "preview" and "\n:Baton accept · :Baton discard" or ""))
end

function M.load_earlier()
	local id, before = state.id, state.before
	local page = M.call("history", { before = before })
	if state.id == id and state.before == before then
		state.before = page.before
		transcript.prepend(page.updates)
	end
end

---Stops the newest side job if there is one, and else the work of the session on show.
function M.stop()
	local token = state.side_jobs[#state.side_jobs]
	if token then
		server.notify("window/workDoneProgress/cancel", { token = token })
	elseif status.activity() then
		server.call("baton/session/cancel", { session = state.id })
	end
end

---Brings a new server to the session on show.
---@param root string
---@param send baton.Send
function M.on_connect(root, send)
	local moved = root ~= workspace
	workspace = root
	if not state.id then
		return
	elseif moved then
		show((send("baton/session/new")))
		return
	end
	local view, failure = send("baton/session/load", same_session())
	if failure and not failure.message then -- This server has stopped too.
		return
	end
	-- An empty session is never stored, so it is no loss if that cannot be found.
	local problem = failure and not transcript.is_empty() and failure.message
	show(view or send("baton/session/new"))
	if problem then
		chat.say(problem, "error")
	end
end

function M.on_disconnect()
	state.progress, state.session.state, state.session.waiting = {}, "idle", {}
	state.session.paused = ""
	approval.withdraw()
end

return M
